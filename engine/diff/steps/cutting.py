"""Cut the difference into checked changes, and drop a cut if it alone raises an alarm."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from engine.check import Checker, Outcome, Strictness
from engine.diff.pairing.align import align
from engine.diff.pairing.interface import Interface
from engine.diff.pairing.pairs import Pairing
from engine.diff.pairing.recording import Recording
from engine.diff.steps.alone import alone
from engine.diff.steps.changes import Change, changes_of
from engine.model import Graph
from engine.rewrite import Alone

Progress = Callable[[str, int, int], object]  # what is being done, how far, and of how much

_A, _B = 0, 1
_MOST_ROUNDS = 3
_UNRELATED_FROM = 16  # nodes


def quietly(phase: str, done: int, total: int) -> None:
    """Progress that nobody watches."""


class Unrelated(Exception):
    """The two models have nothing to step through. The message says why."""


class Cut(NamedTuple):
    side: int  # _A or _B
    name: str


class Checked(NamedTuple):
    alone: Alone
    outcome: Outcome


@dataclass(frozen=True)
class Cutting:
    pairing: Pairing
    changes: dict[Change, Checked]

    @property
    def differing(self) -> list[Change]:
        return [change for change, each in self.changes.items() if each.outcome.differs]


class Cutter:
    """The checker's graph is A, with the domains and functions of both models."""

    def __init__(self, interface: Interface, checker: Checker, progress: Progress) -> None:
        self.interface, self.checker, self.progress = interface, checker, progress
        self.recording = Recording(checker)
        self._checked: dict[Hashable, Checked] = {}

    def cut(self) -> Cutting:
        if obstacle := self.interface.obstacle:
            raise Unrelated(obstacle)
        a, b = self.interface.a, self.interface.b
        is_large = min(a.node_count, b.node_count) >= _UNRELATED_FROM
        if is_large and self.interface.outputs_clash and _has_other_weights(a, b):
            raise Unrelated("their weights and their outputs have other shapes")
        best = self._cutting(set())
        if best.pairing.guessed and self._cancel_out(best):
            patient = self._cutting(set(), guess=False)
            if not patient.differing:
                return patient
        uncut: set[Cut] = set()
        for above in (False, True):
            wider, tried = best, uncut
            for _ in range(_MOST_ROUNDS):
                if not (doubtful := _doubtful(wider, above) - tried):
                    break
                wider = self._cutting(tried := tried | doubtful)
                if len(wider.differing) < len(best.differing):
                    needed = tried - _inside(wider.differing) | uncut  # a true fault stays small
                    wider, tried = wider if needed == tried else self._cutting(needed), needed
                if len(wider.differing) < len(best.differing):
                    best, uncut = wider, tried
                elif not above:
                    break
        return best

    def _cancel_out(self, cutting: Cutting) -> bool:
        """Whether steps may undo each other, as when a scale is moved across many layers."""
        kinds = {each.outcome.allowance.strictness for each in cutting.changes.values()}
        return len(cutting.differing) > 1 and Strictness.LOSSY not in kinds

    def _cutting(self, uncut: set[Cut], guess: bool = True) -> Cutting:
        in_a, in_b = ({name for side, name in uncut if side == each} for each in (_A, _B))
        pairing = align(
            self.interface,
            self.recording,
            in_a,
            in_b,
            guess,
            partial(self.progress, "pairing nodes"),
        )
        changes, checked = changes_of(pairing), {}
        for change in changes:
            key = (change.roots, *change.old.nodes, *change.new.nodes)
            if key not in self._checked:
                made = alone(pairing, self.checker.graph, change)
                self._checked[key] = Checked(
                    made, self.checker.check(replace(made.patch, alone=made))
                )
            checked[change] = self._checked[key]
            self.progress("checking steps", len(checked), len(changes))
        cutting = Cutting(pairing, checked)
        if guess and not uncut and _share_nothing(cutting):
            raise Unrelated("they share no weights, and compute no value alike")
        return cutting


def _doubtful(cutting: Cutting, above: bool) -> set[Cut]:
    """The cuts below or above the steps that agree on real values, and not on a probe.

    Two values may be equal by chance, and a step may rely on the nodes before it.
    """
    pairing, cuts = cutting.pairing, set[Cut]()
    for change in cutting.differing:
        found = cutting.changes[change].outcome
        is_close = found.witness or (found.error or 1) < 1e-3
        if not is_close or found.allowance.strictness is not Strictness.EXACT:
            continue
        cuts.update(Cut(_B, name) for name in change.new.inputs if above)
        for ours, theirs in () if above else change.roots:
            is_alias = pairing.source.get(theirs, ours) != ours
            cuts.add(Cut(_A, ours) if is_alias else Cut(_B, theirs))
    graphs, outputs = (pairing.a, pairing.b), (pairing.outputs, pairing.b_outputs)
    return {c for c in cuts if c.name not in outputs[c.side] and graphs[c.side].producer(c.name)}


def _inside(changes: list[Change]) -> set[Cut]:
    cones = ((side, cone) for each in changes for side, cone in ((_A, each.old), (_B, each.new)))
    return {Cut(side, name) for side, cone in cones for node in cone.nodes for name in node.outputs}


def _share_nothing(cutting: Cutting) -> bool:
    pairing, a, b = cutting.pairing, cutting.pairing.a, cutting.pairing.b
    agreeing = sum(each.outcome.verdict.is_green for c, each in cutting.changes.items() if c.roots)
    paired = len(pairing.kept) + agreeing + len(pairing.guessed)
    most = max(a.node_count, b.node_count)
    if (
        most < _UNRELATED_FROM
        or paired * 10 > min(a.node_count, b.node_count)
        or not cutting.differing
    ):
        return False
    ours = {node.tensor for node in a.nodes.values() if node.tensor and node.tensor.array.size > 16}
    return not any(node.tensor in ours for node in b.nodes.values() if node.tensor)


def _has_other_weights(a: Graph, b: Graph) -> bool:
    """Whether few weights have a shape in common. A tool keeps most of those."""
    ours, theirs = (
        {n.tensor.array.shape for n in each.nodes.values() if n.tensor and n.tensor.array.ndim > 1}
        for each in (a, b)
    )
    return len(ours & theirs) * 4 < min(len(ours), len(theirs))
