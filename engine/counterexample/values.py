"""The numbers that instances hold and are fed."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from engine.counterexample.instance import Instance
from engine.model import RESHAPING, Array, DType, is_float

LARGE, INFINITE = "large values", "infinities"
EDGE_NUMBERS = (2, 1, 0, -1, 0.5, 3, -2, -0.25, 6, 1e-10, 1e-5, 100, -1e-10, 0, 1)
STYLES: dict[str, Sequence[float]] = {
    "small integers": (1, 2, 3, 4, 5),
    "both signs": (-1, 2, -3, 1, -2, 3, -7, 7),
    "zeros": (0,),
    "ties": (0, 1, 1, -1),
    "halves": (0.5, -0.5, 1.5, -1.5, 2.5, 0.25, -0.75, 0),
    "negatives": (-1, -2, -3, -0.5, -8),
    "fractions": (0.1, -0.3, 0.7, 1.1, -2.3, 3.14159, 0.001, -0.9),
    LARGE: (1000, -1000, 300, -200, 20, -10, 1),
}
_HUGE = (2**24 + 1, 70_001, -70_001, 2**60, 3e9, 1e-30, 255)

MOVING = RESHAPING | {"Concat", "Expand", "Gather", "Identity", "Pad", "Shape", "Size", "Slice"}
MOVING |= {"ConstantOfShape", "Split", "Tile", "Transpose"}
_NEVER_OVERFLOW = MOVING | {"Cast", "CastLike", "Clip", "Max", "Min", "Relu"}
# What other ops, such as Max, make of NaN depends on the runtime.
_KEEP_NAN = MOVING | {"Add", "Div", "MatMul", "Mul", "Neg", "ReduceSum", "Sub", "Sum", "Pow"}


def drawn(
    numbers: Sequence[float],
    shape: Sequence[int],
    dtype: DType,
    seed: str,
    first: int | None = None,
) -> Array:
    """An array of these numbers, or of their nearest that `dtype` holds.

    `first` says which to start with, so that even a scalar meets each kind of edge.
    """
    random = np.random.default_rng(zlib.crc32(seed.encode()))
    array = random.choice(np.array(numbers, np.float64), math.prod(shape)).reshape(shape)
    if first is not None:
        array.flat[:1] = numbers[first % len(numbers)]
    if dtype.kind == "b":
        return np.asarray(array % 2 == 1)
    if dtype.kind in "iu":
        whole = np.sign(array) * np.ceil(np.abs(array))
        array = whole.clip(max(np.iinfo(dtype).min, -(2**62)), min(np.iinfo(dtype).max, 2**62))
        array = np.asarray(array).astype(dtype) + (array > 2**53)  # which no float holds
    elif dtype == np.float16:
        array = np.where(np.isinf(array), array, array.clip(-60_000, 60_000))
    return np.asarray(array).astype(dtype)


_drawn_once = lru_cache(maxsize=1024)(drawn)  # most instances have the same few shapes


def input_sets(
    instance: Instance, op_types: set[str], nearby: Sequence[float]
) -> Iterator[tuple[str, dict[str, Array]]]:
    """Edge values for the instance's inputs, the easiest to read first."""
    styles = dict(STYLES)
    if nearby:
        styles["the rule's own numbers"] = nearby
    if op_types <= _NEVER_OVERFLOW:
        styles["huge values"] = _HUGE
    if op_types <= _KEEP_NAN:
        styles[INFINITE] = (np.inf, 1, np.inf, -2)
    free = {name: array for name, array in instance.inputs.items() if name not in instance.pinned}
    for label, numbers in styles.items():
        arrays = {
            name: _drawn_once(tuple(numbers), array.shape, array.dtype, f"{label} {name}", index)
            for index, (name, array) in enumerate(free.items())
            if is_float(array.dtype) or label != INFINITE
        }
        yield label, instance.inputs | arrays
        if not free:
            return
    for label in ("both signs", "fractions"):
        equal = {name: drawn(STYLES[label], a.shape, a.dtype, "") for name, a in free.items()}
        yield f"equal operands, {label}", instance.inputs | equal
