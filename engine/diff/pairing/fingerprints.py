"""Find the values of A that a value of B is equal or near to, without keeping whole tensors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import compress, islice
from typing import Any

import numpy as np

from engine.model import Array, is_float

Recorded = Mapping[str, Any]  # one value on each input set, by the set's label

_SAMPLES = 96  # from each input set
_STRIDE = 2_654_435_761  # a prime, so that samples fall in every row and column
_BLOCK = 2**16
_FEW_INTEGERS = 16
_MOMENTS_WITHIN = 1e-4
_MOST_REORDERED = 16
_SAME_ORDER = 0.02


@dataclass(frozen=True)
class Fingerprint:
    layout: Hashable  # the shapes, and the type; floats of any width count as one
    samples: Array
    moments: Array  # the sums of squares and of cubes, which no reordering changes
    is_float: bool
    is_distinctive: bool  # sizes and constant fills are equal to much else by chance


def fingerprint(value: Recorded) -> Fingerprint | None:
    """None for strings and sequences, and for a value that was not computed."""
    arrays = list(value.values())
    if not arrays or not all(isinstance(a, np.ndarray) and a.dtype != object for a in arrays):
        return None
    floats = is_float(arrays[0].dtype)
    parts = [_sample(each) for each in arrays]
    varies = any(part.size and part.min() != part.max() for part in parts)
    like_sizes = all(a.dtype == np.int64 and a.ndim < 2 and a.size <= _FEW_INTEGERS for a in arrays)
    with np.errstate(all="ignore"):
        moments = sum(map(_moments, arrays)) if floats else np.zeros(2)
    return Fingerprint(
        (floats or arrays[0].dtype, *((label, array.shape) for label, array in value.items())),
        np.concatenate(parts),
        np.asarray(moments),
        floats,
        varies and not like_sizes,
    )


def distances(rows: Array, samples: Array) -> Array:
    """The mean relative difference of each row from `samples`, from 0 to 1.

    No element counts for more than 1, so that a mask's -1e9 cannot hide the others.
    """
    sizes = np.sort(np.abs(samples[np.isfinite(samples) & (samples != 0)]))
    typical = sizes[sizes.size // 4] if sizes.size else 0.0
    with np.errstate(all="ignore"):
        each = np.abs(rows - samples) / (np.abs(rows) + np.abs(samples) + typical)
    each[np.isnan(each)] = 1
    each[(rows == samples) | (np.isnan(rows) & np.isnan(samples))] = 0
    return np.asarray(each.sum(axis=-1) / max(samples.size, 1))


def distance(one: Fingerprint | None, other: Fingerprint | None) -> float:
    if one is None or other is None or one.layout != other.layout:
        return 1.0
    return float(distances(one.samples[None], other.samples)[0])


class Catalogue:
    """The fingerprints of one scope's values."""

    def __init__(self, prints: Mapping[str, Fingerprint]) -> None:
        self.prints = prints
        self._names: dict[Hashable, list[str]] = defaultdict(list)
        for name, each in prints.items():
            self._names[each.layout].append(name)
        self._rows = {
            layout: np.stack([prints[name].samples for name in names])
            for layout, names in self._names.items()
        }
        self._moments = np.array([each.moments for each in prints.values()]).reshape(-1, 2)

    def near(self, wanted: Fingerprint, within: float) -> list[tuple[float, str]]:
        """In running order."""
        if wanted.layout not in self._rows:
            return []
        rows, names = self._rows[wanted.layout], self._names[wanted.layout]
        few = slice(None, None, 12)
        (likely,) = np.nonzero(distances(rows[:, few], wanted.samples[few]) <= 20 * within)
        found = zip(distances(rows[likely], wanted.samples), likely, strict=True)
        return [(float(far), names[index]) for far, index in found if far <= within]

    def has_reordered(self, wanted: Fingerprint) -> bool:
        """Whether some value seems to hold the same numbers, in another shape or order.

        One that is only slightly off has the same moments too, and does not count.
        """
        squares, cubes = wanted.moments
        with np.errstate(all="ignore"):
            allowed = _MOMENTS_WITHIN * np.array([squares, 10 * abs(cubes)])
            alike = (np.abs(self._moments - wanted.moments) < allowed).all(axis=1)
        others = compress(self.prints.values(), alike)
        apart = [distance(each, wanted) for each in islice(others, _MOST_REORDERED)]
        return min(apart, default=0) > _SAME_ORDER


def _sample(array: Array) -> Array:
    flat = array.reshape(-1)
    if flat.size > _SAMPLES:
        flat = flat[np.arange(_SAMPLES) * _STRIDE % flat.size]
    return flat.astype(np.float64)


def _moments(array: Array) -> Array:
    flat = array.reshape(-1).astype(np.float32, copy=False)
    sums = np.zeros(2)
    for start in range(0, flat.size, _BLOCK):  # which fits the cache
        squares = np.square(block := flat[start : start + _BLOCK])
        sums += squares.sum(), np.multiply(squares, block, out=squares).sum()
    return sums
