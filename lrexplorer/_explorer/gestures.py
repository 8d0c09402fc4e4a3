"""Sliders and handles under the pointer, and the pictures that they lead to."""

import base64
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from lrexplorer._edit import attempt

from .actions.edits import with_values
from .fields import Field, form_fields
from .frame import Frame, report
from .frame.handles import Handle, Lever, handles
from .messages import Drag, HandleMark, Picture, Preview, Previews, Slide, Stops
from .session import Session
from .stops import snapped
from .view import View

_TURN = 0.012  # seconds of work on one request, after which a real edit can get through
_GRAINS_ACROSS = 250  # the plot's width, in the two pixels to which a value is rounded
_MOST_TRIES = 12  # enough to halve the plot's width down to one grain


def drawn(frame: Frame, *, is_sliding: bool) -> Picture:
    """Nobody holds a handle while a slider moves, and finding them can take far longer than all the rest."""
    return Picture(
        data=[{key: _packed(value) for key, value in trace.items()} for trace in frame.figure.data],
        layout=frame.layout,
        handles=None if is_sliding else handle_marks(frame),
    )


def handle_marks(frame: Frame) -> list[HandleMark]:
    return [_mark(frame, handle) for handle in frame.handles]


def _packed(value: object) -> object:
    """An array as Plotly writes one in JSON."""
    if isinstance(value, np.ndarray):
        return {"dtype": "f8", "bdata": base64.b64encode(value.astype("<f8").tobytes()).decode()}
    return value


def _mark(frame: Frame, handle: Handle) -> HandleMark:
    levers = {"x": handle.along, "y": handle.upward}
    return HandleMark(
        id=handle.id,
        name=handle.name,
        x=float(frame.figure.scale.x(handle.step)),
        y=handle.level,
        axis=frame.edited_axis,
        moves="".join(axis for axis, lever in levers.items() if lever),
    )


@dataclass
class Track:
    """The numbers that a slider's positions stand for."""

    field: Field
    stops: list[float]

    def value(self, position: int) -> object:
        return self.field.at(self.stops[position])


class Ahead:
    """Previews of a slider's other stops, sent ahead so that the page need not wait for a distant kernel."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.tracks: WeakValueDictionary[str, Track] = WeakValueDictionary()  # by the id of the slider that holds each
        self.slide: Slide | None = None  # a move that the screen has yet to show

    def previews(self, request: Stops) -> Previews:
        track = self.tracks.get(request.slider)
        # A refused value may apply along with a move, so then nothing can be told in advance.
        if track is None or self.session.problems.keys() - {track.field.location}:
            return Previews([])
        previews, deadline = [], time.perf_counter() + _TURN
        for position in request.positions:
            previews.append(self._preview(track, position))
            if time.perf_counter() > deadline:
                break
        return Previews(previews)

    def _preview(self, track: Track, position: int) -> Preview | None:
        if not 0 <= position < len(track.stops):
            return None
        view = attempt(with_values, self.session.view, {track.field.location: track.value(position)})
        frame = attempt(Frame.of, view) if view else None
        return Preview(picture=drawn(frame, is_sliding=True), code=report.pane_html(frame)) if frame else None


class _Hold(NamedTuple):
    drag: Drag
    first: Frame
    latest: Frame


class Dragging:
    """Each move starts from the frame that the gesture began on, so an axis that returns gets its old value back."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._hold: _Hold | None = None

    def move(self, drag: Drag) -> None:
        hold, frame = self._hold, self.session.frame
        if hold and hold.drag == drag:
            return  # the page sends a gesture's last move twice, so that no edit overtakes it
        if hold and hold.drag.gesture == drag.gesture and hold.latest is frame:  # nothing else has changed meanwhile
            frame = hold.first
        self._move_from(frame, drag)
        self._hold = _Hold(drag, frame, self.session.frame)

    def _move_from(self, frame: Frame, drag: Drag) -> None:
        held = _Held.among(frame.view, frame.handles, drag.handle)
        if held is None:
            return  # an earlier edit has taken it away
        scale, (left, right) = frame.figure.scale, frame.figure.window
        along, upward = held.handle.along, held.handle.upward
        if along and drag.x is not None:
            grain = max(scale.step(right) - scale.step(left), 1) / _GRAINS_ACROSS
            held = _pulled(held, along, lambda handle: handle.step, scale.step(drag.x), grain)
        if upward and drag.y is not None:
            held = _pulled(held, upward, lambda handle: handle.level, drag.y, drag.grain)
        attempt(self.session.show, held.view, drag.gesture)


class _Held(NamedTuple):
    """A view, and the dragged handle as that view has it."""

    view: View
    handle: Handle

    @staticmethod
    def among(view: View, found: list[Handle], handle_id: str) -> "_Held | None":
        return next((_Held(view, handle) for handle in found if handle.id == handle_id), None)

    def with_number(self, field: Field, number: float) -> "_Held | None":
        """`None` if the field refuses the number, or if the handle would be gone."""
        view = attempt(with_values, self.view, {field.location: field.at(number)})
        found = attempt(lambda: handles(view, form_fields(view))) if view else None
        return _Held.among(view, found, self.handle.id) if view and found else None


def _pulled(start: _Held, lever: Lever, read: Callable[[Handle], float], goal: float, grain: float) -> _Held:
    """With the round value that brings the handle nearest to `goal`, by the secant method. It stops at a limit."""
    field, gain = lever
    number, place = field.number, read(start.handle)
    limit: float | None = None  # the nearest number that went too far
    reached: dict[float, _Held] = {}  # by the handle's place
    for _ in range(_MOST_TRIES):
        guess = max(number + (goal - place) / gain, 0)
        if limit is not None and (guess - limit) * (number - limit) <= 0:
            guess = (number + limit) / 2
        guess = snapped(guess, grain / abs(lever.gain))
        if guess in (number, limit):
            break
        held = start.with_number(field, guess)
        if held is None:
            limit = guess
            continue
        arrived = read(held.handle)
        is_new = arrived != place and arrived not in reached  # on whole ticks, many numbers lead to one place
        reached.setdefault(arrived, held)
        if not is_new or abs(goal - arrived) <= grain:
            break
        number, place, gain = guess, arrived, (arrived - place) / (guess - number)
    reached.setdefault(read(start.handle), start)
    return reached[min(reached, key=lambda place: abs(goal - place))]
