"""Large channels decide a tensor's L2 error, so the small ones are looked at by themselves."""

from __future__ import annotations

from itertools import groupby

import numpy as np

from engine.check.judging.evidence import Row
from engine.check.judging.loss import MASK
from engine.model import Array, is_float

_LOST = 0.5  # a channel's own relative error
_NEGLIGIBLE = 1 / 200  # of the tensor's peak, and of 1: such as the unlikely classes of a Softmax
_FEWEST_ELEMENTS = 4
_MOST_RANGES = 3


def lost_part(row: Row, tolerance: float, is_output: bool) -> str:
    """Which channels are lost: most of them, or at a model's output, any that is lost wholly."""
    before, after = row.before, row.after
    if not (isinstance(before, np.ndarray) and is_float(before.dtype) and before.ndim > 1):
        return ""
    for axis in dict.fromkeys([1, before.ndim - 1]):
        if before.shape[axis] < 2 or before.size < _FEWEST_ELEMENTS * before.shape[axis]:
            continue
        old, new = (_by_channel(side, axis) for side in (before, after))
        old, new = (np.where(np.isfinite(old) & (old > MASK), side, 0) for side in (old, new))
        peaks = np.abs(old).max(axis=1)
        counts = peaks > _NEGLIGIBLE * min(peaks.max(), 1)
        errors = np.linalg.norm(new - old, axis=1) / np.linalg.norm(old, axis=1)
        lost = counts & (errors > max(_LOST, 3 * tolerance))
        is_flat = (np.ptp(new, axis=1) == 0) & (np.ptp(old, axis=1) > 0)
        # A channel behind a Relu that was mostly 0 already is no part of its own.
        wholly = counts & (errors > max(_LOST, tolerance)) & is_flat & old.all(axis=1)
        is_most = 2 * lost.sum() > counts.sum()
        if wholly.any() and (is_output or (is_most and 2 * wholly.sum() > lost.sum())):
            value = new[wholly][0, 0]
            said = f"all {value:.3g}" if (new[wholly] == value).all() else "constant"
            return f'in "{row.name}", {_channels(wholly, axis)} {said}'
        if is_most:
            return f'in "{row.name}", {_channels(lost, axis)} off by over half of their size'
    return ""


def _by_channel(array: Array, axis: int) -> Array:
    return np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1).astype(np.float32)


def _channels(chosen: Array, axis: int) -> str:
    indices = np.flatnonzero(chosen)
    runs = [[i for _, i in run] for _, run in groupby(enumerate(indices), lambda e: e[1] - e[0])]
    ranges = [f"{run[0]} to {run[-1]}" if run[1:] else f"{run[0]}" for run in runs]
    where = "" if axis == 1 else " of the last axis"
    if len(runs) > _MOST_RANGES:
        return f"{len(indices)} of the {len(chosen)} channels{where} are"
    many = len(indices) > 1
    return f"channel{'s' * many} {' and '.join(ranges)}{where} {'are' if many else 'is'}"
