"""Writes docs/policies.md from the policies' definitions: python scripts/policy_reference.py"""

from itertools import groupby
from pathlib import Path

import lrexplorer as lrx
from lrexplorer._model.policy import DEFINITIONS, NO_CURVE

PAGE = Path(__file__).parents[1] / "docs/policies.md"
INTRODUCTION = """# Policy reference

Generated from the definitions by `python scripts/policy_reference.py`. Each policy is a keyword-only function, such
as `lrx.caffe2.hill(...)`. `t` is the 0-based optimizer update. A length can carry a unit: see [plans](plans.md).
"""


def signature(definition):
    fields, defaults = definition.parameters.fields, definition.parameters.defaults
    return ", ".join(f"{name}={defaults[name]!r}" if name in defaults else name for name in fields)


def page():
    families = [
        (title, list(group)) for title, group in groupby(map(DEFINITIONS.get, lrx.policies()), lambda each: each.family)
    ]
    parts = [
        INTRODUCTION,
        " · ".join(f"[{title}](#{title.lower().replace(' ', '-').replace('.', '')})" for title, _ in families) + "\n",
    ]
    for title, definitions in families:
        parts.append(f"## {title}\n")
        parts += [f"### {each.id}\n\n`{signature(each)}`\n\n{each.doc}\n" for each in definitions]
        rows = "".join(f"| `{name}` | {text} |\n" for name, text in definitions[0].glossary.items())
        parts.append(f"### Parameters of {title}\n\n| name | meaning |\n|---|---|\n{rows}")
    parts.append("## Schedulers with no curve\n\n" + "".join(f"- `{name}`: {why}.\n" for name, why in NO_CURVE.items()))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
