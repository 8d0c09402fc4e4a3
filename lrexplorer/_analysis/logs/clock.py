"""What a log's counter counts."""

import dataclasses

from ..._files.logs import Log
from ..._model.kinds import Whole


def with_stride(log: Log, updates: object, name: str = "updates") -> Log:
    """The log, given how many optimizer updates one count of its counter is; `None` if that is not known."""
    return dataclasses.replace(log, stride=None if updates is None else Whole(1).parse(name, updates))
