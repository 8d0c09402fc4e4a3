"""The printing walker: formulas as the constants and functions of one Python file."""

import builtins
import keyword
import re
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._formula.expr import FOREVER, PI, STEP, Const, Expr, Laps, Named, Op, Phases, Restart, Var, nodes
from .._formula.numbers import rounded, written
from .lowering import INT32, Function, Table, guarded, lowered, narrowed
from .wrapping import WIDTH, wrapped

_ATOM = 5
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "//": 2, "%": 2, "neg": 3, "**": 4}
_TAKEN = {*keyword.kwlist, *dir(builtins), "math", "bisect", "np", "jnp", "torch", "optax", "step"}


class Dialect(NamedTuple):
    """`arrays` is the alias of an array module, or empty for plain Python. `narrow` means 32 bits."""

    arrays: str = ""
    narrow: bool = False
    signature: str = "(step: int{}) -> float"
    prologue: str = ""  # the first line of each function that users call


class Source:
    """A file under construction. Whatever needs a name asks here, so that no two collide."""

    def __init__(self, dialect: Dialect, *reserved: str) -> None:
        self.dialect = dialect
        self.imports: set[str] = set()
        self.constants: dict[str, str] = {}
        self.values: dict[str, Any] = {}  # of the constants that are numbers or tables
        self.remarks: dict[str, str] = {}  # on the constants that need one
        self.blocks: list[str] = []
        self._names = _TAKEN | set(reserved)
        self._defined: dict[tuple[str, str], str] = {}
        self._exact: set[tuple[str, float]] = set()
        self.local_names: set[str] = set()

    def fresh(self, wish: str, *also_taken: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", wish.replace("warm-up", "warmup")).strip("_")
        stem = stem if stem[:1].isalpha() and len(stem) > 1 else f"value_{stem}".rstrip("_")
        options = (stem if number == 1 else f"{stem}_{number}" for number in range(1, FOREVER))
        return next(name for name in options if name not in self._names and name not in also_taken)

    def claim(self, wish: str) -> str:
        self._names.add(name := self.fresh(wish, *self.local_names))
        return name

    def constant(self, wish: str, text: str, value: Any = None) -> str:
        """The name of a module-level constant, which is defined on first use."""
        if (wish, text) not in self._defined:
            name = self._defined[wish, text] = self.claim(wish.upper()).upper()
            self.constants[name], self.values[name] = text, value
        return self._defined[wish, text]

    def function(self, name: str, expr: Expr, argument: Var | None = None) -> None:
        """Define `name(step)`, and before it the helpers that it calls."""
        for node in nodes(expr):
            if isinstance(node, Op) and node.name in ("floor", "ceil"):
                self._exact |= {(n.name, n.value) for n in nodes(node) if isinstance(n, Const)}
        narrow = self.dialect.narrow
        body = lowered(narrowed(expr) if narrow else expr, horizon=INT32 if narrow else FOREVER)
        lines = [self.dialect.prologue] * bool(self.dialect.prologue) + _Body(self).returning(body)
        self.blocks.append(self._def(name, lines, f", {argument.name}: float" if argument is not None else ""))

    def _def(self, name: str, lines: Sequence[str], arguments: str = "") -> str:
        body = "\n".join(wrapped(f"    {line}") for line in lines)
        return f"def {name}{self.dialect.signature.format(arguments)}:\n{body}"

    def helper(self, call: Function) -> str:
        lines = _Body(self).returning(call.body)
        key = (call.name, "\n".join(lines))
        if key not in self._defined:
            self._defined[key] = self.claim(call.name.lower() or "curve")
            self.blocks.append(self._def(self._defined[key], lines))
        return self._defined[key]

    def literal(self, node: Const) -> str:
        if isinstance(node.value, tuple):
            return f"[{', '.join(self.literal(Const(entry)) for entry in node.value)}]"
        # Drop float noise, unless a power or a floor would magnify the change.
        tidy = rounded(node.value, 12)
        noise = abs(tidy - node.value) <= 4e-16 * abs(tidy) and abs(tidy - 1) > 0.01
        exact = node.integer or not noise or (node.name, node.value) in self._exact
        return written(node.value if exact else tidy)

    def _assignment(self, name: str) -> str:
        line, remark = wrapped(f"{name} = {self.constants[name]}"), self.remarks.get(name)
        if remark is None:
            return line
        return f"{line}  # {remark}" if len(line + remark) <= WIDTH - 4 else f"# {remark}\n{line}"

    def text(self, docstring: str, first: Sequence[str] = ()) -> str:
        """The whole file. The constants named in `first` lead, where they depend on no other."""

        def place(name: str) -> tuple[bool, int]:
            derived = bool(re.search(r"\b[A-Z]", self.constants[name]))
            return derived, first.index(name) if name in first and not derived else len(first)

        imports = _merged(self.imports)
        standard = sorted(line for line in imports if line.split()[1] in sys.stdlib_module_names)
        others = sorted(imports - set(standard), key=lambda line: (line.startswith("from"), line))
        constants = [self._assignment(name) for name in sorted(self.constants, key=place)]
        head = [[f'"""{docstring}"""'], standard, others, constants]
        text = "\n\n".join("\n".join(part) for part in head if part)
        apart = constants or re.match(r"(#.*\n)*def ", self.blocks[0])
        return text + "\n" * (3 if apart else 2) + "\n\n\n".join(self.blocks) + "\n"


def _merged(imports: set[str]) -> set[str]:
    """With one line for all that comes from a module."""
    plain = {line for line in imports if line.startswith("import ")}
    members: dict[str, list[str]] = {}
    for line in sorted(imports - plain):
        head, _, member = line.partition(" import ")
        members.setdefault(head, []).append(member)
    return plain | {f"{head} import {', '.join(names)}" for head, names in members.items()}


class _Body:
    """The lines of one function."""

    def __init__(self, source: Source) -> None:
        self.source, self.arrays = source, source.dialect.arrays
        self.lines: list[str] = []
        self.locals: dict[tuple[str, str], str] = {}

    def returning(self, expr: Expr) -> list[str]:
        if not isinstance(expr, Phases):
            result = self.result(expr)
            if self.arrays and not any(node is STEP for node in nodes(expr)):
                result = f"{self.arrays}.full(step.shape, {result})"
        elif self.arrays:
            result = self.selection(expr)
        else:
            for value, end in zip(expr.values, expr.ends, strict=False):
                branch = _Body(self.source).returning(value)
                self.lines += [f"if step < {self.show(end)}:", *(f"    {line}" for line in branch)]
            result = self.result(expr.values[-1])
        return [*self.lines, f"return {result}"]

    def result(self, expr: Expr) -> str:
        while isinstance(expr, Named) and expr.value is None:
            expr = expr.args[0]
        if isinstance(expr, Const) and not expr.name:
            expr = Const(float(expr))
        return self.show(expr)

    def selection(self, expr: Phases) -> str:
        choices = []
        for part, value, start, end in zip(
            expr.parts, expr.values, (None, *expr.ends), (*expr.ends, None), strict=True
        ):
            text = self.result(guarded(value, start, end, f"{part.name} step"))
            choices.append(self.local(part.name, text) if " " in text else text)
        tests = [f"step < {self.show(end)}" for end in expr.ends]
        if len(tests) == 1:
            return f"{self.arrays}.where({tests[0]}, {choices[0]}, {choices[1]})"
        return f"{self.arrays}.select([{', '.join(tests)}], [{', '.join(choices[:-1])}], {choices[-1]})"

    def local(self, wish: str, text: str) -> str:
        if (wish, text) not in self.locals:
            name = self.locals[wish, text] = self.source.fresh(wish.lower(), *self.locals.values())
            self.source.local_names.add(name)
            self.lines.append(f"{name} = {text}")
        return self.locals[wish, text]

    def show(self, node: Expr, binding: int = 0, *, plain: bool = False) -> str:
        """Python for a node, in parentheses if it binds less tightly than `binding`."""
        text, precedence = self.term(node, plain or node.value is not None)
        return f"({text})" if precedence < binding else text

    def term(self, node: Expr, plain: bool) -> tuple[str, int]:
        source = self.source
        if node is PI:
            return self.member("pi", plain), _ATOM
        if isinstance(node, Const):
            text = source.literal(node)
            if node.name:
                name = source.constant(node.name, text, node.value)
                return name, _ATOM
            return text, _PRECEDENCE["neg"] if text.startswith("-") else _ATOM
        if isinstance(node, Var):
            return node.name, _ATOM
        if isinstance(node, Named):
            text = self.show(node.args[0])
            if text.isidentifier():
                return text, _ATOM
            if node.value is None:
                return self.local(node.name, text), _ATOM
            return source.constant(node.name, text, node.value), _ATOM
        if isinstance(node, Function):
            return f"{source.helper(node)}({self.show(node.args[0])})", _ATOM
        if isinstance(node, Table):
            entries = f"[{self.show(node.entry, plain=True)} for cycle in range({node.size:_})]"
            return source.constant(node.name, entries), _ATOM
        if isinstance(node, Restart | Laps):
            return self.term(node.args[0], plain)
        assert isinstance(node, Op)
        return self.operation(node, plain)

    def operation(self, node: Op, plain: bool) -> tuple[str, int]:
        name, arrays = node.name, "" if plain else self.arrays
        if name == "neg":
            return "-" + self.show(node.args[0], _ATOM, plain=plain), _PRECEDENCE[name]
        if name in _PRECEDENCE:
            level = _PRECEDENCE[name]
            left, right = (_ATOM, _PRECEDENCE["neg"]) if name == "**" else (level, level + 1)
            a, b = (self.show(node.args[0], left, plain=plain), self.show(node.args[1], right, plain=plain))
            tight = name == "**" and re.fullmatch(r"[\w.]+ -?[\w.]+", f"{a} {b}")
            return f"{a}**{b}" if tight else f"{a} {name} {b}", level
        args = [self.show(arg, plain=plain) for arg in node.args]
        table = args[0]
        if arrays and name in ("item", "count"):
            table = self.local(table, f"{arrays}.asarray({table})")
        if name == "item":
            return f"{table}[{args[1]}]", _ATOM
        if name == "count" and arrays:
            return f'{arrays}.searchsorted({table}, {args[1]}, side="right")', _ATOM
        if name == "count":
            self.source.imports.add("import bisect")
            function = "bisect.bisect_right"
        elif name in ("min", "max", "abs", "float", "len", "sorted"):
            spelled = {"min": "minimum", "max": "maximum", "float": "float32"}.get(name, name)
            function = f"{arrays}.{spelled}" if arrays else name
        else:
            function = self.member(name, plain)
        return f"{function}({', '.join(args)})", _ATOM

    def member(self, name: str, plain: bool) -> str:
        if self.arrays and (name == "pi" or not plain):
            return f"{self.arrays}.{name}"
        self.source.imports.add("import math")
        return f"math.{name}"
