"""Families: how a function that builds a formula becomes a policy that users call."""

import functools
import operator
from collections.abc import Callable, Sequence
from types import ModuleType, UnionType
from typing import Annotated, Any, ParamSpec, Union, get_args, get_origin

from .policy import DEFINITIONS, NO_CURVE, Curve, Definition
from .schedule import Schedule, warned

P = ParamSpec("P")


class Family:
    """Policies of one origin. `glossary` says in a line what each of their parameters means."""

    def __init__(self, prefix: str, title: str, /, **glossary: str) -> None:
        self.prefix, self.title, self.glossary = f"{prefix}." * bool(prefix), title, glossary

    def policy(self, **example: Any) -> Callable[[Callable[P, Curve]], Callable[P, Schedule]]:
        """Register a policy. The explorer opens it on `example`, which should suit 10,000 steps.

        The body receives each number as a named constant of the formula that it builds.
        """

        def register(body: Callable[P, Curve]) -> Callable[P, Schedule]:
            policy_id = self.prefix + body.__name__.lstrip("_")
            DEFINITIONS[policy_id] = Definition(policy_id, body, self.title, self.glossary, example)

            @functools.wraps(body)
            def make(*args: P.args, **params: P.kwargs) -> Schedule:
                if args:
                    raise TypeError(f"{policy_id}() takes keyword arguments only")
                return warned(Schedule(policy_id, params))

            # help() and Jupyter's tooltips show the body's signature.
            shown = {name: _plain_type(annotation) for name, annotation in body.__annotations__.items()}
            make.__annotations__ = body.__annotations__ = shown | {"return": Schedule}
            return make

        return register

    def no_curve(self, name: str, reason: str) -> Callable[..., Schedule]:
        """Register a scheduler that is no function of the step, so that asking for it says why."""
        NO_CURVE[self.prefix + name] = reason

        def refuse(*args: object, **params: object) -> Schedule:
            return Schedule(self.prefix + name, params)

        refuse.__name__ = refuse.__qualname__ = name
        refuse.__doc__ = f"Raises `ScheduleError`, since it has no curve to show: {reason}."
        return refuse


@functools.cache
def _plain_type(annotation: Any) -> Any:
    """What a caller may pass, without the kind that rides on the annotation."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _plain_type(args[0])
    if origin in (Union, UnionType):
        return functools.reduce(operator.or_, map(_plain_type, args))
    if origin is Sequence:
        return origin[_plain_type(args[0])]
    return str if annotation is Any else annotation


def only_policies(module: ModuleType) -> ModuleType:
    """A family's module as users see it: `lrx.timm.cosine` must not be a shape that it happens to import."""
    prefix = module.__name__.rpartition(".")[2]
    ids = {*DEFINITIONS, *NO_CURVE}
    members = {name: member for name, member in vars(module).items() if f"{prefix}.{name}" in ids}
    public = ModuleType(f"lrexplorer.{prefix}", module.__doc__)
    vars(public).update(members, __all__=list(members))
    return public
