"""Steps that are inexact on purpose. Their error is measured, and they are never green."""

from __future__ import annotations

import math
from dataclasses import replace

from engine.check.compare import Outcome, Verdict
from engine.check.lossy import compare_within
from engine.check.probes import Cases
from engine.runtime import Fragment


def measure_approximation(before: Fragment, after: Fragment, cases: Cases) -> Outcome:
    return accepted(compare_within(before, after, cases, math.inf), "approximate on purpose")


def accepted(measured: Outcome, words: str) -> Outcome:
    """Numbers may move by any amount. Another shape, or a new NaN or infinity, still differs."""
    if measured.error is None or measured.verdict is Verdict.DIFFERS:
        return measured
    if broken := next((each for each in measured.differences if each.max_abs == math.inf), None):
        return replace(measured, verdict=Verdict.DIFFERS, reason=str(broken))
    largest = max(each.max_abs for each in measured.differences)
    reason = f"{words}: max |d| {largest:.2g}, relative error {measured.error:.2g}"
    return replace(measured, verdict=Verdict.UNCHECKED, reason=reason, is_accepted=True)
