"""Check each change alone, on A's own values, so that one fault marks one step."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass, replace

from engine.check import Checker, Outcome, Unavailable, Verdict, compare_within, sides
from engine.diff import precision
from engine.diff.changes import Change
from engine.diff.pairing import Pairing
from engine.diff.patches import trial_patch
from engine.diff.validity import change_problem
from engine.rewrite import Patch


@dataclass(frozen=True)
class Judged:
    outcome: Outcome
    tolerance: float = 0.0  # the relative error that it was allowed; 0 is rounding alone
    number_format: str = ""  # the coarser one that it moves to
    causes: tuple[str, ...] = ()

    @property
    def differs(self) -> bool:
        return self.outcome.verdict is Verdict.DIFFERS


def judge(pairing: Pairing, checker: Checker, change: Change, tolerance: float | None) -> Judged:
    """`tolerance` is the user's. Without one, the number format decides."""
    if problem := change_problem(pairing, change):
        return Judged(Outcome(Verdict.DIFFERS, f"it makes the model invalid: {problem}"))
    patch = trial_patch(pairing, checker.graph, change)
    number_format, allowed = precision.narrowing(pairing, change)
    if allowed and tolerance != 0:
        patch.tolerance = allowed if tolerance is None else tolerance
    outcome = checker.check(patch)
    if outcome.error is None and outcome.differences:
        outcome = replace(outcome, error=_error(checker, patch, outcome))
    if tolerance and not patch.tolerance and _may_be_within(outcome, tolerance):
        patch.tolerance = tolerance
        outcome = checker.check(patch)
    stands_out = outcome.verdict is Verdict.DIFFERS or (outcome.error or 0) > allowed / 2
    causes = _causes(checker, patch, number_format) if number_format and stands_out else ()
    return Judged(outcome, patch.tolerance, number_format, causes)


def _error(checker: Checker, patch: Patch, outcome: Outcome) -> float | None:
    if outcome.verdict is Verdict.IDENTICAL:
        return 0.0
    before, after = sides(checker.graph, patch)
    return compare_within(before, after, checker.cases(patch, before, after), math.inf).error


def _may_be_within(outcome: Outcome, tolerance: float) -> bool:
    """A fault that only a probe shows has no error on real values, and is not excused by that."""
    worst = outcome.worst
    if outcome.verdict is not Verdict.DIFFERS or worst is None or outcome.error is None:
        return False
    only_on_a_probe = worst.is_probe and worst.max_rel > tolerance
    return outcome.error <= tolerance and not only_on_a_probe


def _causes(checker: Checker, patch: Patch, number_format: str) -> tuple[str, ...]:
    before, _ = sides(checker.graph, patch)
    weights = {name: tensor.array for name, tensor in before.constants.items()}
    made = [name for node in before.nodes for name in node.outputs if checker.graph.is_read(name)]
    for activations in checker.activations:
        with contextlib.suppress(Unavailable):
            operands, results = (activations.get(n, patch.scope) for n in (before.inputs, made))
            if found := precision.causes(number_format, weights, operands, results):
                return tuple(found)
    return ()
