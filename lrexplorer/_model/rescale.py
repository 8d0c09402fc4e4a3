"""Moving a schedule to another run."""

import math
from collections.abc import Callable, Mapping
from decimal import ROUND_DOWN, ROUND_UP, Context
from fractions import Fraction
from typing import Any, TypeAlias

from .._formula.numbers import Amount
from .kinds import REST, Kind, Length, Maybe, Record
from .run import Run
from .schedule import Schedule

_Move: TypeAlias = Callable[[int, Length], int | str]  # from a length on the old clock to one for the new run


def rescaled(typed: Any, resolved: Any, old: Run, run: Run) -> Any:
    """A curve or a group, given as `typed` and as `resolved` on the `old` run, for another run.

    Lengths become percentages of the run. On the clock of tokens, they keep their share of the tokens.
    """

    def by_steps(steps: int, kind: Length) -> int | str:
        # A length of one step is a convention, such as "at every step", not a share.
        return steps if steps <= 1 else _percent(Fraction(steps, old.total_steps), run, kind)

    def by_tokens(tokens: int, kind: Length) -> int | str:
        if not tokens:
            return 0
        if run.batch_changes:
            return f"{math.ceil(Fraction(tokens * _tokens(run), _tokens(old)))} tokens"
        return _percent(Fraction(tokens, _tokens(old)), run, kind)

    def convert(kind: Kind, given: Any, filled: Any, move: _Move, siblings: Mapping[str, Any]) -> Any:
        """`given` is a value as it was typed, and `filled` the same on the old run."""
        kind = kind.kind if isinstance(kind, Maybe) and given is not None else kind
        if isinstance(given, Schedule):
            if given.policy == "by_tokens":
                inner = convert(kind, given.params["schedule"], filled.params["schedule"], by_tokens, {})
                return inner.by_tokens() if run.batch_changes else inner
            return Schedule(given.policy, convert(given._definition.parameters, given.params, filled.params, move, {}))
        if isinstance(kind, Length):
            if given == REST or (str(given).endswith("%") and move is by_steps):
                return given
            return move(filled * siblings[kind.per] if kind.per else filled, kind)
        siblings = filled if isinstance(kind, Record) else siblings
        members = {key: convert(each, member, filled[key], move, siblings) for key, each, member in kind.members(given)}
        return list(members.values()) if isinstance(given, tuple) else members or given

    return convert(Kind(), typed, resolved, by_steps, {})


def _tokens(run: Run) -> int:
    return int(run.tokens or run._reading("tokens", run.total_steps))


def _percent(share: Fraction, run: Run, kind: Length) -> str:
    """The shortest percentage that is as good as `share` on the run. It errs against the way that `kind` rounds."""
    for digits in range(1, 16):
        number = Context(digits, ROUND_UP if kind.from_end else ROUND_DOWN).divide(
            100 * share.numerator, share.denominator
        )
        if abs(Fraction(number) / 100 - share) * run.total_steps < 0.01:
            break
    return str(Amount(number, "%"))
