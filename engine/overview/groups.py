"""Steps, or open matches, that make the same change in different places."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from engine.check import Verdict
from engine.model import Node
from engine.rewrite import Patch
from engine.stepping import PIN, Step

_MOST_OPS = 4
_TROUBLE = (Verdict.DIFFERS, Verdict.UNCHECKED)

Ops = tuple[tuple[str, int], ...]


class Kind(NamedTuple):
    """A rule, and the shape of its change. Shape arithmetic that is left dead does not count."""

    name: str
    before: Ops
    after: Ops

    @classmethod
    def of(cls, name: str, patch: Patch) -> Kind:
        matched = {node.id for node in patch.matched}
        after = _ops(patch.added) or (("a constant", 1),) * bool(patch.added)
        return cls(name, _ops(node for node in patch.removed if node.id in matched), after)

    @property
    def change(self) -> str:
        if self.name == PIN:
            return "a dynamic dim → a fixed size"
        return f"{spelled(self.before) or 'a constant'} → {spelled(self.after) or 'nothing'}"


@dataclass(frozen=True)
class Group:
    kind: Kind
    steps: Sequence[Step]

    @property
    def verdict(self) -> Verdict:
        """The worst of them."""
        verdicts = {(step.fault or step.outcome).verdict for step in self.steps}
        return next(v for v in (*_TROUBLE, Verdict.ROUNDING, Verdict.IDENTICAL) if v in verdicts)

    @property
    def nodes_gained(self) -> int:
        return sum(step.nodes_gained for step in self.steps)


def kind_of(step: Step) -> Kind:
    return Kind.of(step.origin.name, step.patch)


def groups(steps: Iterable[Step]) -> list[Group]:
    """Steps that differ come first, then unchecked ones, then those that remove the most nodes."""
    found: dict[tuple[int, Kind], list[Step]] = defaultdict(list)
    for step in steps:
        verdict = (step.fault or step.outcome).verdict
        rank = _TROUBLE.index(verdict) if verdict in _TROUBLE else len(_TROUBLE)
        found[rank, kind_of(step)].append(step)
    ranked = [(rank, Group(kind, members)) for (rank, kind), members in found.items()]
    ranked.sort(key=lambda each: (each[0], each[1].nodes_gained, -len(each[1].steps)))
    return [group for _, group in ranked]


def _ops(nodes: Iterable[Node]) -> Ops:
    ordered = sorted((node for node in nodes if not node.tensor), key=lambda node: node.position)
    return tuple(Counter(node.op_type for node in ordered).items())


def spelled(ops: Ops) -> str:
    words = [op if count == 1 else f"{count} {op}" for op, count in ops[:_MOST_OPS]]
    rest = sum(count for _, count in ops[_MOST_OPS:])
    return " + ".join([*words, *[f"{rest} more"] * bool(rest)])
