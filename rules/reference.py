"""The page docs/rules.md. To bring it up to date: python -m rules.reference > docs/rules.md"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from engine import Rule
from engine.model.graph import Node
from rules.catalogue import FAMILIES
from rules.gallery import about, remark, showcase

_INTRODUCTION = """\
# The rules

<!-- Generated from the rules and their examples: python -m rules.reference > docs/rules.md -->

`--rules` takes rule names and set names, comma-separated, as in `--rules default,lower_bias`.
`default` is simplify, fold, fuse and transposes. Each set but `unsound` keeps the model's meaning:
equal in real arithmetic on every input, with NaN and inf where they were, and -0.0 counted as 0.0.
Sets that work against each other, such as `fuse` and `lower`, should run one after the other.

Each entry gives the rule's reason, its [pattern](writing-rules.md), the ops that it replaces in its
example, and what it says of its near miss. The app's Gallery page draws the same models, and opens
them in the stepper.
"""


def reference() -> str:
    rows = (f"| [{n}](#{n}) | {len(rules)} | {about(n)} |" for n, rules in FAMILIES.items())
    blocks = [_INTRODUCTION.strip(), "\n".join(["| Set | Rules | Purpose |\n|---|---|---|", *rows])]
    for family, rules in FAMILIES.items():
        blocks += [f"## {family}", about(family), *(b for rule in rules for b in _entry(rule))]
    return "\n\n".join(blocks) + "\n"


def _entry(rule: Rule) -> Iterator[str]:
    shown = showcase(rule, check=False)
    patch, failure = shown.step.patch, shown.refusal.checks[-1]
    yield f"### {rule.name}"
    yield _plain(f"{rule.reason} {remark(rule)}".strip())
    yield f"```\n{rule.pattern.text}\n```"
    yield (
        f"- [Example](../rules/examples/{shown.example.path.name}): {_plain(shown.example.caption)}"
        f" {_ops(patch.removed)} → {_ops(patch.added)}\n"
        f"- [Near miss](../rules/examples/{shown.near_miss.path.name}):"
        f" {_plain(shown.near_miss.caption)} `` {failure.text} ``"
    )


def _ops(nodes: Iterable[Node]) -> str:
    nodes = list(nodes)
    kinds = Counter(node.kind for node in nodes if not node.tensor)
    listed = ", ".join(f"{count} × {kind}" if count > 1 else kind for kind, count in kinds.items())
    return f"**{listed or ('a constant' if nodes else 'nothing')}**"


def _plain(sentence: str) -> str:
    return sentence.replace("*", r"\*")


if __name__ == "__main__":
    sys.stdout.buffer.write(reference().encode())
