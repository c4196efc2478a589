"""The one judge: evidence and an allowance in, a verdict out."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from engine.check.cases.edge_values import MOVING
from engine.check.judging.compare import compare
from engine.check.judging.coverage import covered
from engine.check.judging.evidence import Evidence
from engine.check.judging.loss import relative_error
from engine.check.judging.noise_floor import above_noise_floor
from engine.check.judging.parts import lost_part
from engine.check.judging.quirks import QUIRKS
from engine.check.judging.rounding import element_by_element
from engine.check.judging.verdict import (
    Allowance,
    Outcome,
    Strictness,
    Verdict,
    conclude,
    unchecked,
)
from engine.runtime import Failure, FailureKind, Runtime

_BY_REFERENCE = "run by onnx.reference, as onnxruntime has no kernel"


@np.errstate(all="ignore")
def judge(evidence: Evidence, allowance: Allowance) -> Outcome:
    outcome = _verdict(evidence, allowance)
    is_exact_step = allowance.strictness is Strictness.EXACT and not evidence.noise_floor
    for quirk in QUIRKS if is_exact_step else ():
        if outcome.differs and (cleared := quirk.without(evidence)):
            again = _verdict(cleared, allowance)
            if quirk.limits_the_model:
                evidence, outcome = cleared, replace(again, caveat=quirk.note)
            elif again.verdict.is_green:
                outcome = replace(
                    again, verdict=Verdict.ROUNDING, reason=quirk.note, caveat=outcome.caveat
                )
    outcome = covered(outcome, evidence).not_covering(*filter(None, [outcome.caveat]))
    if allowance.strictness is Strictness.APPROXIMATE:
        outcome = _accepted(outcome)
    return replace(outcome, allowance=allowance)


def _verdict(evidence: Evidence, allowance: Allowance) -> Outcome:
    if failed := _failure(evidence, allowance):
        return failed
    if allowance.strictness is Strictness.EXACT and not evidence.noise_floor:
        outcome = _with_witness(conclude(element_by_element(evidence)), evidence)
    else:
        outcome = conclude([compare(r.name, r.case, r.before, r.after) for r in evidence.rows])
        if outcome.differs and allowance.strictness is Strictness.EXACT and evidence.noise_floor:
            outcome = above_noise_floor(evidence, evidence.noise_floor())
    if allowance.tolerance is not None:
        outcome = _within(allowance.tolerance, outcome, evidence)
    if outcome.verdict.is_green and evidence.runtime is Runtime.REFERENCE:
        if not (evidence.before.inputs or evidence.after.nodes):
            return unchecked("only onnx.reference computes this constant, and it may have made it")
        return replace(outcome, reason="; ".join(filter(None, [outcome.reason, _BY_REFERENCE])))
    return outcome


def _failure(evidence: Evidence, allowance: Allowance) -> Outcome | None:
    """The verdict if a side did not run. A coarser format may be meant for other hardware."""
    nodes, old = "model" if evidence.noise_floor else "nodes", evidence.old
    real = [each for case, each in zip(evidence.cases, old, strict=True) if not case.is_probe]
    if all(isinstance(each, Failure) for each in real or old) and isinstance(old[0], Failure):
        lacks_kernel = old[0].kind is FailureKind.NO_KERNEL
        return unchecked(
            f"{'no kernel' if lacks_kernel else 'the old nodes do not run'}: {old[0].reason}"
        )
    failures = list(evidence.new_failures())
    if evidence.lost_kernel and allowance.strictness is not Strictness.LOSSY:
        failures = [(evidence.cases[0], evidence.lost_kernel)]
    for case, failure in failures:
        if failure.is_for_want_of_resources:
            return unchecked(f"on the new {nodes}, {failure.reason}")
        where = f" ({case.label})" * case.is_probe
        said = "the model no longer runs" if evidence.noise_floor else "the new nodes do not run"
        witness = case if case.is_probe else None
        return Outcome(Verdict.DIFFERS, f"{said}{where}: {failure.reason}", witness=witness)
    return None


def _within(tolerance: float, outcome: Outcome, evidence: Evidence) -> Outcome:
    """Measure the relative error on real values, and pass what keeps within `tolerance`."""
    rows = [row for row in evidence.rows if not row.case.is_probe]
    is_moved = outcome.verdict is not Verdict.IDENTICAL
    errors = {
        name: relative_error((row.before, row.after) for row in rows if row.name == name)
        for name in evidence.before.outputs * is_moved
    }
    error, worst = max(errors.values(), default=0.0), outcome.worst
    outcome = replace(outcome, error=error)
    if not (outcome.differs and worst and tolerance) or error == math.inf:
        return outcome
    if any(
        each.differs and each.is_probe and each.max_rel > tolerance for each in outcome.differences
    ):
        return outcome
    said = f"the relative error is {error:.3g}, {{}} the {tolerance:.2g} that is allowed"
    if error > tolerance:
        return replace(outcome, reason=said.format("over"))
    is_output = evidence.before.graph.main.outputs.__contains__
    if lost := next(filter(None, (lost_part(r, tolerance, is_output(r.name)) for r in rows)), ""):
        return replace(outcome, reason=f"{lost}; larger channels keep the error at {error:.2g}")
    passed = (replace(d, verdict=Verdict.ROUNDING) if d.differs else d for d in outcome.differences)
    return Outcome(Verdict.ROUNDING, said.format("within"), tuple(passed), error=error)


def _accepted(measured: Outcome) -> Outcome:
    """An approximation is never green. Another shape, or a new NaN or infinity, still differs."""
    if not measured.verdict.is_green:
        return measured
    numbers = f"max |d| {max(d.max_abs for d in measured.differences):.2g}"
    reason = f"approximate on purpose: {numbers}, relative error {measured.error:.2g}"
    return replace(measured, verdict=Verdict.UNCHECKED, reason=reason, is_accepted=True)


def _with_witness(outcome: Outcome, evidence: Evidence) -> Outcome:
    """Say that only a probe shows the difference, and on which numbers."""
    if not (outcome.differs and (worst := outcome.worst) and worst.is_probe):
        return outcome
    case, operands = next(c for c in evidence.cases if c.label == worst.inputs), evidence.operands
    is_elementwise = not operands.has_sums and operands.kinds.isdisjoint(MOVING)
    index = worst.worst_index if is_elementwise else ()
    shown = [f"{name} = {_shown(case.values[name], index)}" for name in evidence.before.inputs[:3]]
    reason = f"{outcome.reason}. Seen only on this probe, with {', '.join(shown)}"
    return replace(outcome, reason=reason, witness=case)


def _shown(value: Any, index: tuple[int, ...]) -> str:
    """The element that an element-wise step reads for the result's `index`, or the first few."""
    if not isinstance(value, np.ndarray):
        return "its real value"
    if 0 < value.ndim <= len(index) and value.size:
        own = zip(index[-value.ndim :], value.shape, strict=True)
        return str(value[tuple(min(at, size - 1) for at, size in own)])
    if not value.ndim:
        return str(value)
    first = ", ".join(map(str, value.flat[:6])) + ", …" * (value.size > 6)
    return f"{value.dtype}{list(value.shape)} [{first}]"
