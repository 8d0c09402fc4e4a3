"""The searchable lists of policies and of recipes."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import traitlets

from ..._formula.sampling import outline
from ..._model.policy import DEFINITIONS, policies
from ..._model.schedule import Schedule, expr_of, horizon_of
from ..._policies.recipes import GALLERY, recipe
from ..edits import example
from .kit import static
from .scripted import Scripted


class Picker(Scripted):
    """A button that opens a searchable list. The list is sent when it is first opened."""

    _esm = static("hearing.js", "picker.js")

    label = traitlets.Unicode().tag(sync=True)
    hint = traitlets.Unicode().tag(sync=True)
    choices = traitlets.Any().tag(sync=True)

    def offer(self, choices: Callable[[], list[dict[str, str]]], pick: Callable[[str], None]) -> None:
        def receive(_: object, message: dict[str, Any], buffers: object) -> None:
            if "pick" in message:
                pick(message["pick"])
            else:
                self.choices = choices()

        self.on_msg(receive)


def _choice(name: str, group: str, summary: str, keywords: str, schedule: Schedule, total: int) -> dict[str, str]:
    steps, values = outline(expr_of(schedule), 0, total - 1)
    kept = np.unique(np.linspace(0, steps.size - 1, 64).astype(int))
    points = zip(steps[kept] / total * 56, 21 - 20 * values[kept] / (values.max() or 1), strict=True)
    return {
        "name": name,
        "group": group,
        "summary": summary,
        "keywords": keywords,
        "points": " ".join(f"{x:.1f},{y:.1f}" for x, y in points),
    }


@cache
def policy_choices() -> list[dict[str, str]]:
    found = [(DEFINITIONS[policy], example(policy)) for policy in policies()]
    choices = [
        _choice(each.id, each.family, each.summary, each.doc, schedule, horizon_of(schedule))
        for each, schedule in found
    ]
    phases = {"name": "sequence", "summary": "Build a run from phases of your own.", "keywords": "phases editor"}
    return [*choices, choices[1] | phases]


@cache
def recipe_choices() -> list[dict[str, str]]:
    plans = {name: recipe(name) for name in GALLERY}
    return [
        _choice(name, "Published recipes", GALLERY[name], "", plan.schedule, plan.run.total_steps)
        for name, plan in plans.items()
    ]
