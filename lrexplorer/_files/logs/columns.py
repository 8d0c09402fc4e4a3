"""Which of a log's columns are its counter, its rates and its loss, judging by their names."""

import re
from collections.abc import Iterable

_STEPS = ("current_steps", "global_step", "step", "steps", "iteration", "iter", "update", "num_updates", "it")
_EPOCHS = ("epoch", "epochs")
_LOSSES = ("loss", "train_loss", "training_loss", "train_loss_step")
_RATE = re.compile(r"(^|_)(lrs?\d*|learning_?rates?)(_|$)|^rate$")
_NO_RATE = re.compile(r"momentum|weight_decay|scheduler|_(loss|scale|min|max)$")  # W&B adds a __MIN and a __MAX
_NO_LOSS = re.compile(r"val|test|scale|_(min|max)$")
# Ultralytics and YOLOv5 warm the biases down from above, in group 0 or 2. Group 1 always holds weights.
_MAIN_RATES = ("lr", "learning_rate", "lr_pg1", "x_lr1")


def _metric(name: str) -> str:
    """`train/Learning Rate` as `train_learning_rate`. W&B puts the run's name and " - " in front."""
    return re.sub(r"[\W_]+", "_", name[-200:].rpartition(" - ")[2].lower()).strip("_")


def _first(names: Iterable[str], wanted: tuple[str, ...]) -> str | None:
    found = {re.sub(r"^train(er)?_", "", _metric(name)): name for name in reversed(list(names)) if " - " not in name}
    return next((found[each] for each in wanted if each in found), None)


def step(names: Iterable[str]) -> str | None:
    return _first(names, _STEPS)


def epoch(names: Iterable[str]) -> str | None:
    return _first(names, _EPOCHS)


def rates(names: Iterable[str]) -> list[str]:
    metrics = {name: _metric(name) for name in names}
    found = [name for name, each in metrics.items() if _RATE.search(each) and not _NO_RATE.search(each)]
    if not found and "wall_time" in metrics.values():  # TensorBoard names no metric
        return [name for name, each in metrics.items() if each == "value"]
    return found


def main_rate(names: list[str]) -> str:
    return next((name for name in names if _metric(name) in _MAIN_RATES), names[0])


def loss(names: Iterable[str]) -> str | None:
    """The training loss, or else one of its parts."""
    metrics = {name: _metric(name) for name in names}
    losses = sorted(name for name, each in metrics.items() if "loss" in each and not _NO_LOSS.search(each))
    return min(losses, key=lambda name: (metrics[name] not in _LOSSES, metrics[name] != "loss"), default=None)
