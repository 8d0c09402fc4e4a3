"""What the explorer asks or offers: values that a config lacks, and changes that it never makes unasked."""

from collections.abc import Callable, Hashable
from typing import Any

import ipywidgets as w

from ..._model.typed import read_untyped
from .. import edits, opening
from ..view import View
from .kit import Kit, close, lines, update


class Prompt:
    """A box that is empty until there is something to ask. `ask` gives that, and `build` the controls for it."""

    def __init__(self, kit: Kit, ask: Callable[[View], Hashable], build: Callable[[Kit, Any], list[Any]]) -> None:
        self.kit, self.ask, self.build, self.box = kit, ask, build, kit.box("prompt")
        self._asked: object = None

    def show(self, view: View) -> None:
        if (asked := self.ask(view)) != self._asked:
            self._asked, old = asked, self.box.children
            update(self.box, children=tuple(self.build(self.kit, asked) if asked else ()))
            for child in old:
                close(child)


def _choice(kit: Kit, question: str, changes: dict[str, Callable[[View], View]]) -> list[Any]:
    def button(label: str) -> Any:
        return kit.button(label, f"{question} {label}", lambda _: changes[label](kit.session.view))

    return [kit.text(value=lines(question)), kit.box("line", *map(button, changes))]


def batch_prompt(kit: Kit) -> Prompt:
    def build(kit: Kit, batches: tuple[int, int]) -> list[Any]:
        ratio = batches[1] / batches[0]
        changes: dict[str, Callable[[View], View]] = {
            f"Linear, × {ratio:.3g}": lambda view: edits.scaled(view, ratio),
            f"Square root, × {ratio**0.5:.3g}": lambda view: edits.scaled(view, ratio**0.5),
            "No": lambda view: view.but(tuned_batch=None),
        }
        return _choice(kit, f"The batch went from {batches[0]:,} to {batches[1]:,}. Scale the peak with it?", changes)

    return Prompt(
        kit, lambda view: view.tuned_batch and (now := view.plan.run.global_batch) and (view.tuned_batch, now), build
    )


def recipe_prompt(kit: Kit) -> Prompt:
    def build(kit: Kit, run: Any) -> list[Any]:
        changes: dict[str, Callable[[View], View]] = {
            "Rescale": lambda view: view.with_plan(view.plan.rescale(run)).but(own_run=None),
            "No": lambda view: view.but(own_run=None),
        }
        return _choice(kit, f"This recipe has its own run. Fit it to yours, of {run.total_steps:,} steps?", changes)

    return Prompt(kit, lambda view: view.own_run, build)


def config_prompt(kit: Kit) -> Prompt:
    def build(kit: Kit, asked: tuple[str, tuple[str, ...]]) -> list[Any]:
        question, missing = asked

        def answer(view: View) -> View | None:
            typed = {name: read_untyped(entry.value) for name, entry in entries.items() if entry.value.strip()}
            return opening.answered(kit.session.view, typed) if kit.session.view.configs else None

        def answer_if_complete(view: View, _: str) -> View | None:
            return answer(view) if all(entries[name].value.strip() for name in missing) else None

        names = [*missing, *["total_steps"] * ("total_steps" in question)]
        entries = {
            name: kit.control(w.Text, name, f"The value of {name}", answer_if_complete) for name in dict.fromkeys(names)
        }
        show = kit.button("Show it", "Load the config with these values", answer)
        cancel = kit.button("Cancel", "Leave the config unopened", lambda _: kit.session.view.but(configs=None))
        return [kit.text(value=lines(question)), *entries.values(), kit.box("line", show, cancel)]

    return Prompt(kit, lambda view: view.configs and (view.configs.question, view.configs.missing), build)
