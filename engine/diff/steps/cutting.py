"""Cut the difference into checked changes, and drop a cut if it alone raises an alarm."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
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

Progress = Callable[[int, int], object]  # told how many changes are checked, and of how many

_MOST_ROUNDS = 3
_UNRELATED_FROM = 16  # nodes


def quietly(done: int, total: int) -> None:
    """Progress that nobody watches."""


class Unrelated(Exception):
    """The two models have nothing to step through. The message says why."""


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
        if len(best.differing) < 2 and not self._doubtful(best):
            return best
        if best.pairing.guessed and self._cancel_out(best):
            patient = self._cutting(set(), guess=False)
            if not patient.differing:
                return patient
        uncut: set[str] = set()
        for _ in range(_MOST_ROUNDS):
            if not (doubtful := self._doubtful(best) - uncut):
                break
            wider = self._cutting(uncut | doubtful)
            failing = {
                name for each in wider.differing for n in each.new.nodes for name in n.outputs
            }
            failing |= {name for each in wider.differing for _, name in each.roots}
            if not (cured := doubtful - failing):
                break
            wider = wider if cured == doubtful else self._cutting(uncut | cured)
            if len(wider.differing) >= len(best.differing):
                break
            best, uncut = wider, uncut | cured
        return best

    def _cancel_out(self, cutting: Cutting) -> bool:
        """Whether steps may undo each other, as when a scale is moved across many layers."""
        kinds = {each.outcome.allowance.strictness for each in cutting.changes.values()}
        return len(cutting.differing) > 1 and Strictness.LOSSY not in kinds

    def _doubtful(self, cutting: Cutting) -> set[str]:
        """Cuts at which the real values are equal and a probe's are not: that may be chance."""
        pairing = cutting.pairing
        return {
            theirs
            for change in cutting.differing
            if (found := cutting.changes[change].outcome).witness or (found.error or 1) < 1e-3
            if found.allowance.strictness is Strictness.EXACT
            for _, theirs in change.roots
            if theirs not in pairing.b_outputs and pairing.b.producer(theirs)
        }

    def _cutting(self, uncut: set[str], guess: bool = True) -> Cutting:
        pairing = align(self.interface, self.recording, uncut, guess)
        changes, checked = changes_of(pairing), {}
        for change in changes:
            key = (change.roots, *change.old.nodes, *change.new.nodes)
            if key not in self._checked:
                made = alone(pairing, self.checker.graph, change)
                self._checked[key] = Checked(
                    made, self.checker.check(replace(made.patch, alone=made))
                )
            checked[change] = self._checked[key]
            self.progress(len(checked), len(changes))
        cutting = Cutting(pairing, checked)
        if guess and not uncut and _share_nothing(cutting):
            raise Unrelated("they share no weights, and compute no value alike")
        return cutting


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
