"""The explorer. What it shows is one `View`; `widgets` renders it, and the rest needs no browser."""

import os
from collections.abc import Mapping
from typing import Any

from .._model.plan import Plan
from .._model.run import Run
from .._model.schedule import Schedule
from .opening import first_view
from .widgets.app import Explorer


def explore(
    *subjects: Schedule | Plan | str | os.PathLike[str], run: Run | None = None, view: Mapping[str, Any] | None = None
) -> Explorer:
    """The explorer, as a widget: on `warmup_cosine`, or on what it is given.

    A subject is a schedule, a plan, a share link, or the path of a config, a log or a saved plan.
    Several schedules or plans are overlaid. `view` holds display settings, as a saved plan does.
    """
    return Explorer(first_view(subjects, run, view))
