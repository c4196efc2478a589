"""What an agreement does not show. Two empty tensors are equal, and so are two that are all NaN."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from engine.check.case import Case
from engine.check.judging.evidence import Evidence
from engine.check.judging.verdict import Difference, Outcome, Verdict, unchecked
from engine.model import Fact, is_float


def covered(outcome: Outcome, evidence: Evidence) -> Outcome:
    """`unchecked` if no number was compared. Otherwise it says how much was NaN or empty."""
    real = [case for case in evidence.cases if not case.is_probe]
    if not (outcome.verdict.is_green and evidence.before.inputs and real):
        return outcome
    if all(map(_is_all_nan, real)):
        return unchecked("the inputs are all NaN")
    by_value: dict[str, list[Difference]] = defaultdict(list)
    for each in outcome.differences:
        by_value[each.value].append(each)
    gaps, has_numbers = [], False
    for name, differences in by_value.items():
        size = sum(each.size for each in differences if not each.is_probe)
        nans = sum(each.nans for each in differences if not each.is_probe)
        if not size and may_hold_numbers(evidence.before.graph.fact(name)):
            gaps.append(f'"{name}" is empty on every input set')
        elif nans and nans == size:
            gaps.append(f'"{name}" is NaN on every input set')
        elif nans:
            gaps.append(f'"{name}" is NaN in {nans:,} of the {size:,} elements compared')
        has_numbers |= size > 0 and any(each.size > each.nans for each in differences)
    if gaps and not has_numbers:
        return unchecked(gaps[0])
    return outcome.not_covering(*gaps, *evidence.gaps)


def may_hold_numbers(fact: Fact) -> bool:
    always_empty = any(isinstance(size, int) and size == 0 for size in fact.shape or ())
    return fact.dtype is not None and not fact.container and not always_empty


def _is_all_nan(case: Case) -> bool:
    arrays = [each for each in case.values.values() if getattr(each, "size", 0)]
    are_nan = (is_float(a.dtype) and np.isnan(a.flat[0]) and np.isnan(a).all() for a in arrays)
    return bool(arrays) and all(are_nan)


def beside_steps(outputs: Outcome, steps: Sequence[Outcome]) -> Outcome:
    """The verdict on a model's outputs, with the steps for which it cannot vouch."""
    gaps = list(dict.fromkeys(each.caveat for each in steps if each.caveat))
    for verdict in (Verdict.DIFFERS, Verdict.UNCHECKED):
        reasons = Counter(each.reason for each in steps if each.verdict is verdict)
        steps_are = f"{reasons.total()} steps are" if reasons.total() > 1 else "1 step is"
        if reasons and verdict is Verdict.DIFFERS:
            gaps.append(f"{steps_are} wrong when checked alone")
        elif reasons:
            most = ", most of them for this reason" * (len(reasons) > 1)
            gaps.append(f"{steps_are} unchecked{most}: {reasons.most_common(1)[0][0]}")
    return outputs.not_covering(*gaps)
