"""Long tables, with a row for each name, step and value, as a column for each name."""

from collections.abc import Sequence

import numpy as np

from . import columns
from .table import Cells, Table

_NAMES = ("tag", "metric", "metric_name", "key", "name", "variable")
_VALUES = ("value", "metric_value", "scalar", "val")
_RUNS = ("run", "run_name", "run_id", "run_uuid", "dir_name")


class Pivoted(Table):
    def __init__(self, table: Table, name_column: str, value_column: str) -> None:
        self.table, self.value_column = table, value_column
        self.decimal_comma, self.is_text = table.decimal_comma, table.is_text
        table.drop_cut_line([value_column])
        self.labels = _labels(table, name_column)
        self.counters = [name for name in (columns.step(table.names), columns.epoch(table.names)) if name]
        named = [label for label in dict.fromkeys(self.labels) if label and label not in (name_column, *self.counters)]
        super().__init__(table.name, [*self.counters, *named])
        self.notes, self.total_steps = table.notes, table.total_steps

    def cells(self, names: Sequence[str]) -> list[Cells]:
        *counters, values = self.table.cells([*self.counters, self.value_column])
        own = dict(zip(self.counters, counters, strict=True))
        return [own[name] if name in own else self._values_of(name, values) for name in names]

    def _values_of(self, name: str, values: Cells) -> Cells:
        if isinstance(values, np.ndarray):
            return np.where([label == name for label in self.labels], values, np.nan)
        return [value if label == name else None for label, value in zip(self.labels, values, strict=True)]

    def place(self, row: int) -> str:
        return self.table.place(row)


def _labels(table: Table, name_column: str) -> list[str]:
    """What each row is of. Where the table holds several runs, that includes the run."""
    run_column = columns.first(table.names, _RUNS)
    names, *runs = (_texts(cells) for cells in table.cells([name_column, run_column] if run_column else [name_column]))
    if not runs or len(set(runs[0]) - {"", run_column}) < 2:
        return names
    return [name and run + columns.OF_RUN + name for run, name in zip(runs[0], names, strict=True)]


def _texts(cells: Cells) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in cells]


def widened(table: Table) -> Table:
    """A long table as a wide one; any other as it is."""
    name_column, value_column = columns.first(table.names, _NAMES), columns.first(table.names, _VALUES)
    if not (name_column and value_column) or any(map(columns.is_rate, table.names)):
        return table
    return Pivoted(table, name_column, value_column)
