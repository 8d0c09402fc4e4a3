"""The slider of a parameter's row."""

import bisect

import ipywidgets as w
import traitlets

from ..fields import Field, shown
from ..ladders import ladder
from ..view import View
from .kit import Kit, flag, update


class Slider(w.IntSlider):  # type: ignore[misc]
    value = traitlets.CInt(0).tag(sync=True, echo_update=False)  # an echo would cost a message a move


class FieldSlider:
    """A slider whose positions stand for round values of a field."""

    field: Field

    def __init__(self, kit: Kit) -> None:
        self.session = kit.session
        self.stops: list[float] = []
        self.dragged = False
        self.widget = kit.control(Slider, "", "", self._slide, readout=False)

    def _slide(self, view: View, position: int) -> None:
        self.dragged = True
        value = self.field.at(self.stops[position])
        self.session.set(self.field.path, value, shown(value), gesture=self.field.path)

    def show(self, field: Field, label: str, tooltip: str) -> None:
        self.field, slider = field, self.widget
        waiting = field.path in self.session.problems
        # Under the pointer, the stops stand still even if the run's length follows this slider.
        if not (self.dragged or waiting) or not self.stops:
            self.stops = ladder(field, self.session.view.plan.run)
            position = min(bisect.bisect_left(self.stops, (field.amount or (0,))[0]), len(self.stops) - 1)
            # In separate messages: the page would clamp a value to the old range, and send that back as a move.
            update(slider, max=max(slider.max, len(self.stops) - 1))
            update(slider, value=position, description=label, tooltip=tooltip)
            update(slider, max=len(self.stops) - 1)
        flag(slider, "unset", not field.amount)
        self.dragged = False
