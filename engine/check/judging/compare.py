"""Compare two results against a fixed table of tolerances."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from engine.check.case import Case
from engine.check.judging.verdict import Difference, Verdict
from engine.model import Array, is_float

# The most that rounding is ever allowed on real values: (relative to the element, relative to
# the tensor's scale). Other types must be equal. A step is held to less: see rounding.py.
TOLERANCES = {
    "float64": (1e-9, 1e-10),
    "float32": (1e-4, 1e-5),
    "float16": (1e-2, 4e-3),
    "bfloat16": (4e-2, 3e-2),
}
_HISTOGRAM_SAMPLE = 8192
_HUGE = 9_999.0
_GAP = 100


def compare(
    value: str, case: Case, before: Any, after: Any, least_scale: float = 0.0, noise: float = 0.0
) -> Difference:
    """The tensor's scale counts as at least `least_scale`, and `noise` is allowed on top."""
    found = partial(Difference, value, case.label, is_probe=case.is_probe)
    changed = partial(found, Verdict.DIFFERS, max_abs=np.inf, max_rel=np.inf)
    if isinstance(before, dict) and isinstance(after, dict) and before.keys() == after.keys():
        before, after = (np.array([side[key] for key in before]) for side in (before, after))
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        pairs = enumerate(zip(before, after, strict=True))
        items = [compare(f"{value}[{i}]", case, a, b, noise=noise) for i, (a, b) in pairs]
        return max(items, key=lambda each: each.badness, default=found(Verdict.IDENTICAL))
    if not (isinstance(before, np.ndarray) and isinstance(after, np.ndarray)):
        are_absent = before is None and after is None
        return found(Verdict.IDENTICAL) if are_absent else changed("its length or kind changed")
    if before.dtype != after.dtype or before.shape != after.shape:
        return changed(
            f"{before.dtype}{list(before.shape)} became {after.dtype}{list(after.shape)}"
        )
    equal, nans = before == after, 0
    if not equal.all() and is_float(before.dtype) and (no_number := np.isnan(before)).any():
        no_number &= np.isnan(after)
        equal, nans = equal | no_number, int(no_number.sum())
    if equal.all():
        return found(Verdict.IDENTICAL, size=before.size, nans=nans)
    with np.errstate(all="ignore"):
        return _measure(partial(found, nans=nans), before, after, equal.ravel(), least_scale, noise)


def _measure(
    found: partial[Difference],
    before: Array,
    after: Array,
    equal: Array,
    least: float,
    noise: float,
) -> Difference:
    relative, of_scale = TOLERANCES.get(before.dtype.name, (0.0, 0.0))
    if before.dtype == object:
        a, b = np.zeros(before.size), ~equal * 1.0
    else:
        wide: Any = np.float32 if is_float(before.dtype) and before.itemsize <= 4 else np.float64
        a, b = (side.reshape(-1).astype(wide, copy=False) for side in (before, after))
    error = np.abs(a - b)
    if not np.isfinite(error).all():
        error[np.isnan(error)] = np.inf
        error[equal] = 0
    scale = scale_of(a)
    absolute = of_scale * max(scale, least) + noise
    worst = int(error.argmax() if error.any() else equal.argmin())
    largest = float(error[worst])
    if largest > absolute:
        excess = error - relative * np.nan_to_num(np.abs(a), posinf=0)
        worst = int(excess.argmax())
        within = bool(excess[worst] <= absolute)
    else:
        within = largest > 0 or relative > 0  # huge integers may differ by less than a double shows
    return found(
        Verdict.ROUNDING if within else Verdict.DIFFERS,
        size=before.size,
        scale=scale,
        max_abs=largest,
        max_rel=largest / scale if scale else np.inf,
        relative_tolerance=relative,
        absolute_tolerance=absolute,
        worst_index=tuple(map(int, np.unravel_index(worst, before.shape))),
        worst_before=before.flat[worst],
        worst_after=after.flat[worst],
        histogram=_histogram(error),
    )


def scale_of(values: Array) -> float:
    """The largest finite magnitude, masks and outliers aside: they would hide every error."""
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if not np.isfinite(low + high):
        finite = np.isfinite(values)
        return max(high, -low) if finite.all() else scale_of(values[finite])
    if max(high, -low) > _HUGE:
        sizes = np.abs(values)
        rest = float(sizes.max(initial=0, where=sizes <= _HUGE))
        if 0 < rest * _GAP < sizes.min(initial=np.inf, where=sizes > _HUGE):
            return rest
    return max(high, -low)


def _histogram(error: Array) -> tuple[tuple[int | None, int], ...]:
    """Errors by power of ten, on evenly spread elements of a big tensor."""
    sample = error[:: (error.size // _HISTOGRAM_SAMPLE) | 1]
    powers = np.floor(np.log10(sample[sample > 0]).clip(-40, 40)).astype(int)
    counts = np.bincount(powers + 40)
    bars = [(int(power) - 40, int(counts[power])) for power in counts.nonzero()[0]]
    return ((None, sample.size - powers.size), *bars)
