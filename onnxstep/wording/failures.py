"""Why a comparison does not pass a test, with the numbers that show it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from engine import Verdict
from engine.check import Outcome
from engine.diff import Comparison, Finding
from engine.model import fact_of_array
from onnxstep.wording.comparing import notes, places

_MOST_ELEMENTS = 64
_MOST_INPUTS = 8


def failure_lines(comparison: Comparison, strict: bool) -> Iterator[str]:
    """None if it passes."""
    if not comparison.fails(strict):
        return
    is_wrong = comparison.verdict is Verdict.DIFFERS
    finding = comparison.culprit if is_wrong else next(iter(comparison.unchecked), None)
    outcome = (finding.step.fault or finding.step.outcome) if finding else comparison.outputs
    said = "differ" if is_wrong else "are unchecked"
    yield from _step(finding, is_wrong) if finding else [f"The outputs {said}: {outcome.reason}"]
    yield from _inputs(comparison, outcome)
    if not is_wrong:
        yield "strict=False lets what is unchecked pass."


def _step(finding: Finding, is_wrong: bool) -> Iterator[str]:
    said = "differs" if is_wrong else "is unchecked"
    yield f"Step {finding.step.number} {said}: {finding.name} {places(finding)}"
    yield from (f"  {text}" for text in (finding.reason, *notes(finding)))
    yield f"  removed: {', '.join(finding.removed)}; added: {', '.join(finding.added)}"


def _inputs(comparison: Comparison, outcome: Outcome) -> Iterator[str]:
    checker = comparison.stepper.checker
    if witness := outcome.witness:
        yield f"These operands of the step show it ({witness.label}):"
        yield from _arrays(witness.values)
    elif checker and (worst := outcome.worst):
        for case in (c for c in checker.baseline.input_sets if c.label == worst.inputs):
            yield f"This input of the model shows it ({case.label}):"
            yield from _arrays(case.values)


def _arrays(values: Mapping[str, Any]) -> Iterator[str]:
    for name, value in list(values.items())[:_MOST_INPUTS]:
        if isinstance(value, np.ndarray):
            numbers = np.array2string(value, separator=", ", threshold=_MOST_ELEMENTS, edgeitems=2)
            yield f"  {name}: {fact_of_array(value)} = {' '.join(numbers.split())}"
