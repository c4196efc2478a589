"""Check each change alone, on A's own values, so that one fault marks one step."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass, replace

import numpy as np

from engine.check import Checker, Outcome, Unavailable, Verdict, compare_within, sides
from engine.diff import precision
from engine.diff.changes import Change
from engine.diff.cones import cone
from engine.diff.pairing import Pairing
from engine.diff.patches import trial_patch
from engine.diff.validity import change_problem
from engine.model import RESHAPING, UNARY, Node, is_float
from engine.rewrite import Patch
from engine.runtime import Failure, runner

_DROWNED = 0.5
_MOST_CONTEXT = 4  # nodes in a row
_MOST_UPSTREAM = 64
_ULP = float(np.finfo(np.float32).eps)
_SHAPE_THE_RANGE = UNARY | RESHAPING | {"Softmax", "Max", "Min", "MaxPool", "Transpose", "Identity"}


@dataclass(frozen=True)
class Judged:
    outcome: Outcome
    tolerance: float = 0.0  # the relative error that it was allowed; 0 is rounding alone
    number_format: str = ""  # the coarser one that it moves to
    causes: tuple[str, ...] = ()
    context: tuple[Node, ...] = ()  # the nodes before it that its check had to take in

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
    outcome, context = _in_context(checker, patch, outcome)
    outcome = _unless_out_of_reach(checker, patch, outcome)
    if outcome.error is None and outcome.differences:
        outcome = replace(outcome, error=_error(checker, patch, outcome))
    if tolerance and not patch.tolerance and _may_be_within(outcome, tolerance):
        patch.tolerance = tolerance
        outcome = checker.check(patch)
    stands_out = outcome.verdict is Verdict.DIFFERS or (outcome.error or 0) > allowed / 2
    is_quantized = "bits" in number_format and outcome.verdict is not Verdict.UNCHECKED
    has_causes = number_format and (stands_out or is_quantized)
    causes = _causes(checker, patch, number_format) if has_causes else ()
    is_suspect = outcome.verdict is Verdict.ROUNDING and tolerance is None and is_quantized
    if is_suspect and causes and (typical := _median_error(checker, patch)) > _DROWNED:
        reason = f"outliers hide the loss: the typical element is off by {typical:.2g} of its size"
        outcome = replace(outcome, verdict=Verdict.DIFFERS, reason=reason)
    return Judged(outcome, patch.tolerance, number_format, causes, context)


def _in_context(checker: Checker, patch: Patch, alone: Outcome) -> tuple[Outcome, tuple[Node, ...]]:
    """A tool may rely on what comes before, as that a Relu gives no negative number.

    So where only a probe fails, the probes are put through such nodes first.
    """
    graph, context = checker.graph, list[Node]()
    if alone.verdict is not Verdict.DIFFERS or not (alone.worst and alone.worst.is_probe):
        return alone, ()
    for _ in range(_MOST_CONTEXT):
        wider = replace(patch, matched=[*patch.matched, *context])
        producers = map(graph.producer, sides(graph, wider)[0].inputs)
        context += [
            n for n in producers if n and n.kind in _SHAPE_THE_RANGE and n.scope is patch.scope
        ]
    outcome = (
        checker.check(replace(patch, matched=[*patch.matched, *context])) if context else alone
    )
    is_green = outcome.verdict in (Verdict.IDENTICAL, Verdict.ROUNDING)
    return (outcome, tuple(context)) if is_green else (alone, ())


def _unless_out_of_reach(checker: Checker, patch: Patch, outcome: Outcome) -> Outcome:
    """Dropping the 1e-12 of a layer norm is wrong only if a variance can be 0.

    That is left open, unless the probes show it from the model's own inputs.
    """
    worst, real = outcome.worst, [each for each in outcome.differences if not each.is_probe]
    if outcome.verdict is not Verdict.DIFFERS or not (worst and real) or worst.problem:
        return outcome
    if any(each.verdict is not Verdict.IDENTICAL for each in real):
        return outcome
    cases = checker.cases(patch, *sides(checker.graph, patch)).values()
    arrays = (each for case in cases for each in case.values() if isinstance(each, np.ndarray))
    sizes = [np.abs(each).max() for each in arrays if is_float(each.dtype) and each.size]
    if not worst.max_abs < _ULP * min(sizes, default=0):
        return outcome
    upstream = cone(checker.graph, patch.matched, lambda name: False)
    if len(upstream.ops) <= _MOST_UPSTREAM:
        matched = [node for node in upstream.nodes if node.scope is patch.scope]
        if checker.check(replace(patch, matched=matched)).verdict is Verdict.DIFFERS:
            return outcome
    reason = f"it is wrong on a value that the model may never compute: {worst}"
    return replace(outcome, verdict=Verdict.UNCHECKED, reason=reason)


def _error(checker: Checker, patch: Patch, outcome: Outcome) -> float | None:
    if outcome.verdict is Verdict.IDENTICAL:
        return 0.0
    before, after = sides(checker.graph, patch)
    return compare_within(before, after, checker.cases(patch, before, after), math.inf).error


def _median_error(checker: Checker, patch: Patch) -> float:
    """A huge weight makes a few results huge. They are accurate, and they alone decide L2."""
    before, after = sides(checker.graph, patch)
    if not any(each.size > 1 for each in before.weights.values()):
        return 0.0
    case = next(iter(checker.cases(patch, before, after).values()))
    old, new = (runner.run_one(side, case) for side in (before, after))
    if isinstance(old, Failure) or isinstance(new, Failure) or not (filled := old[0] != 0).any():
        return 0.0
    a, b = (side[0][filled].astype(np.float64) for side in (old, new))
    return float(np.median(np.abs(a - b)) / np.median(np.abs(a)))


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
