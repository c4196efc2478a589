"""Judge a step that is meant to lose accuracy, by its relative L2 error on real values."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from engine.check.compare import Outcome, Verdict, compare, unchecked
from engine.model import Array
from engine.runtime import Failure, Fragment, runner

_MASK = -9_984.0  # -10,000 in bfloat16
_CLAMPED_TO = (-10_000, -65_504)  # by float16 converters


def relative_error(pairs: Iterable[tuple[Any, Any]]) -> float:
    """|after - before| / |before|, over all the (before, after) of one value.

    Infinite if a shape changes, or a number turns into an infinity or NaN.
    """
    moved = size = 0.0
    for before, after in pairs:
        numbers = all(isinstance(s, np.ndarray) and s.dtype != object for s in (before, after))
        if not numbers or before.shape != after.shape:
            if compare("", "", before, after).verdict is Verdict.DIFFERS:
                return math.inf
            continue
        with np.errstate(all="ignore"):
            old, new = _comparable(*(s.reshape(-1).astype(np.float64) for s in (before, after)))
            moved, size = moved + float((new - old) @ (new - old)), size + float(old @ old)
    if not moved:
        return 0.0
    return math.sqrt(moved / size) if size and math.isfinite(moved) else math.inf


def _comparable(old: Array, new: Array) -> tuple[Array, Array]:
    """Without the infinities that stay, and without masks, whose -1e9 would hide every error."""
    if old.min(initial=0) > _MASK and np.isfinite(old.max(initial=0)):
        return old, new
    left_out = ~np.isfinite(old) & ((old == new) | (np.isnan(old) & np.isnan(new)))
    low = (old <= _MASK) & (new <= _MASK) & (np.isfinite(new) | (old < -1e30))
    rest = np.abs(old[~low & np.isfinite(old)])
    if rest.max(initial=0) < -_MASK / 10:
        at_a_limit = np.logical_or.reduce([np.isclose(new, each, 0.01) for each in _CLAMPED_TO])
        is_clamped = (old < -1e30) | (at_a_limit & (old < 1.01 * new))
        is_kept = np.isclose(new, old, 0.01) & bool(rest.size)
        left_out |= low & (is_clamped | is_kept)
    return old[~left_out], new[~left_out]


def compare_within(
    before: Fragment, after: Fragment, cases: Mapping[str, Any], tolerance: float
) -> Outcome:
    before.rounds_every_node, after.rounds_every_node = before.uses_float16, after.uses_float16
    old, new = runner.run([before, after], list(cases.values()))
    if any(isinstance(side[0], Failure) and side[0].no_kernel for side in (old, new)):
        old, new = ([runner.run_one(f, each) for each in cases.values()] for f in (before, after))
    rows = []
    for label, olds, news in zip(cases, old, new, strict=True):
        if isinstance(olds, Failure):
            continue
        if isinstance(news, Failure):
            if news.timed_out:
                return unchecked(f"on the new nodes, {news.reason}")
            return Outcome(Verdict.DIFFERS, f"the new nodes do not run: {news.reason}")
        rows += [(name, label, a, b) for name, a, b in zip(before.outputs, olds, news, strict=True)]
    if not rows:
        assert isinstance(old[0], Failure)
        return unchecked(f"the old nodes do not run: {old[0].reason}")
    return judge_within(rows, tolerance)


def judge_within(rows: list[tuple[str, str, Any, Any]], tolerance: float) -> Outcome:
    """`rows` are (a value's name, the input set's label, before, after)."""
    errors = {
        name: relative_error((a, b) for each, _, a, b in rows if each == name)
        for name in dict.fromkeys(row[0] for row in rows)
    }
    differences = [compare(*row) for row in rows]
    error = max(errors.values())
    if all(each.verdict is Verdict.IDENTICAL for each in differences):
        return Outcome(Verdict.IDENTICAL, "", tuple(differences), error=0.0)
    if problem := next((each for each in differences if each.problem), None):
        return Outcome(Verdict.DIFFERS, str(problem), tuple(differences), error=math.inf)
    differences = [
        replace(
            each, verdict=Verdict.ROUNDING if errors[each.value] <= tolerance else Verdict.DIFFERS
        )
        if each.verdict is not Verdict.IDENTICAL
        else each
        for each in differences
    ]
    verdict, word = (
        (Verdict.ROUNDING, "within") if error <= tolerance else (Verdict.DIFFERS, "over")
    )
    reason = f"the relative error is {error:.3g}, {word} the {tolerance:.2g} that is allowed"
    if math.isinf(error):
        reason = str(max(differences, key=lambda each: each.max_abs))
    return Outcome(verdict, reason, tuple(differences), error=error)
