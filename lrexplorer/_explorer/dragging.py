"""A handle under the pointer."""

from .session import Frame, Session


class Dragging:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._grab: tuple[object, Frame] = (None, session.frame)  # a drag, and the frame that it began on

    def move(self, gesture: object, index: int, x: float | None, y: float | None, grain: float) -> None:
        """Move a handle to a point of the plot; `grain` is the height of a few pixels there."""
        if gesture != self._grab[0]:
            self._grab = gesture, self.session.frame
        frame = self._grab[1]
        clock, (left, right) = frame.figure.clock, frame.figure.window
        grains = max(clock.step(right) - clock.step(left), 1) / 250, grain
        for handle in frame.handles[index : index + 1]:
            moves = handle.moves(None if x is None else clock.step(x), y, grains)
            # Against a limit on one axis, the handle still slides along the other.
            for values in (moves, *({path: value} for path, value in moves.items())):
                if not self.session.refusal(values, gesture):
                    return
