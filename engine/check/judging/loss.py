"""The relative L2 error, by which steps that are meant to lose accuracy are measured."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from engine.check.case import Case
from engine.check.judging.compare import compare
from engine.model import Array

MASK = -9_984.0  # -10,000 in bfloat16
_CLAMPED_TO = (-10_000, -65_504)  # by float16 converters


def relative_error(pairs: Iterable[tuple[Any, Any]]) -> float:
    """|after - before| / |before|, over all the (before, after) of one value.

    Infinite if a shape changes, or a number turns into an infinity or NaN.
    """
    moved = size = 0.0
    for before, after in pairs:
        numbers = all(isinstance(s, np.ndarray) and s.dtype != object for s in (before, after))
        if not numbers or before.shape != after.shape:
            if compare("", Case("", {}), before, after).differs:
                return math.inf
            continue
        with np.errstate(all="ignore"):
            old, new = _comparable(*(s.reshape(-1).astype(np.float64) for s in (before, after)))
            moved, size = moved + _squared_norm(new - old), size + _squared_norm(old)
    if not moved:
        return 0.0
    return math.sqrt(moved / size) if size and math.isfinite(moved) else math.inf


def _squared_norm(vector: Array) -> float:
    """Not `@`, for which BLAS starts threads that cost far more than the sum on a busy machine."""
    return float(np.einsum("i,i", vector, vector))


def _comparable(old: Array, new: Array) -> tuple[Array, Array]:
    """Without the infinities that stay, and without masks, whose -1e9 would hide every error."""
    if old.min(initial=0) > MASK and np.isfinite(old.max(initial=0)):
        return old, new
    left_out = ~np.isfinite(old) & ((old == new) | (np.isnan(old) & np.isnan(new)))
    low = (old <= MASK) & (new <= MASK) & (np.isfinite(new) | (old < -1e30))
    rest = np.abs(old[~low & np.isfinite(old)])
    if rest.max(initial=0) < -MASK / 10:
        at_a_limit = np.logical_or.reduce([np.isclose(new, each, 0.01) for each in _CLAMPED_TO])
        is_clamped = (old < -1e30) | (at_a_limit & (old < 1.01 * new))
        is_kept = np.isclose(new, old, 0.01) & bool(rest.size)
        left_out |= low & (is_clamped | is_kept)
    return old[~left_out], new[~left_out]
