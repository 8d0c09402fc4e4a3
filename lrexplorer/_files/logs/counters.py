"""A rising step for each row, where a log's own counter starts over in each epoch."""

from typing import NamedTuple

import numpy as np

from ..._formula.evaluate import Floats
from .table import Table


class Counted(NamedTuple):
    steps: Floats
    total_steps: float | None
    note: str


def starts_over(counts: Floats, epochs: Floats) -> bool:
    """Whether the counter falls back, or stays, as the epoch goes up by whole numbers. A resume turns both back."""
    if not np.isfinite(epochs).all() or (epochs != np.floor(epochs)).any():
        return False
    changes = np.diff(counts)[np.diff(epochs) > 0]
    return bool(changes.size and (changes <= 0).mean() >= 0.5)


def runs_on(counts: Floats, epochs: Floats) -> bool:
    """Whether the counter is seen to go on rising from one epoch to the next."""
    next_epoch = np.diff(epochs) > 0
    return bool(next_epoch.any() and (np.diff(counts)[next_epoch] > 0).all())


def across_epochs(counts: Floats, epochs: Floats, table: Table, column: str) -> Counted:
    """0-based steps, from rows that each give an epoch and a place in it."""
    first_count = 0 if counts.min() == 0 else 1
    # A log that starts with a later epoch is taken to count its epochs as it counts their batches.
    first_epoch = int(epochs.min()) if epochs.min() <= 1 else first_count
    seen = int(counts.max()) + 1 - first_count
    size = max(table.epoch_size or table.stated_count or 0, seen)  # older timm states the last index, not the count
    formula = f"{size:,} × {_from('epoch', first_epoch, '()')} + {_from(column[:80], first_count)}"
    note = f"Its {column[:80]} starts over in each epoch, so a step is {formula}."
    is_size_stated = bool(table.epoch_size or table.stated_count)
    if not is_size_stated:
        note += " The length of an epoch is assumed, from the furthest row of any."
    total = None
    if table.total_epochs and is_size_stated:
        total = size * max(table.total_epochs, int(epochs.max()) + 1 - first_epoch)
    return Counted((epochs - first_epoch) * size + counts - first_count, total, note)


def _from(name: str, first: int, brackets: str = "") -> str:
    return f"{brackets[:1]}{name} − {first}{brackets[1:]}" if first else name
