"""The numbers at which rewrites break. Probes and the counterexample search both draw on them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import ml_dtypes
import numpy as np

from engine.model import RESHAPING, Array, DType, is_float

Numbers = Sequence[float]  # integers among them stay exact

ORDINARY: dict[str, Numbers] = {
    "small integers": (1, 2, 3, 4, 5),
    "both signs": (-1, 2, -3, 1, -2, 3, -7, 7),
    "zeros": (0,),
    "ties": (0, 1, 1, -1),
    "halves": (0.5, -0.5, 1.5, -1.5, 2.5, 0.25, -0.75, 0),
    "negatives": (-1, -2, -3, -0.5, -8),
    "fractions": (0.1, -0.3, 0.7, 1.1, -2.3, 3.14159, 0.001, -0.9),
}
ORDINARY_SIZES = (5e-4, 16)  # beyond, a result may overflow
TINY = (1e-3, -1e-4, 1e-5, -1e-6, 1e-7, -2e-3, 1e-9)
LARGE = (1000, -1000, 300, -200, 20, -10, 1, 50.5, -30.25)
LARGE_SUMS = (19_000, 15_000, 17_500, 12_000)  # five of them are too much for float16
# Where a narrower type wraps around, overflows, or stops holding every integer.
HUGE = (2**24 + 1, 70_001, -70_001, 2**60 + 1, 3e9, 255, 256, 128, -129, 2049, 20_001, -20_001)
HUGE_AND_TINY = (*HUGE, 1e30, -1e30, 1e-30, 1e300, -1e300, 1e-300)
INFINITIES = (math.inf, 1, math.inf, -2)
NOT_NUMBERS = (math.nan, 1, -math.inf, -2)

MOVING = RESHAPING | {"Concat", "Expand", "Gather", "Identity", "Pad", "Shape", "Size", "Slice"}
MOVING |= {"ConstantOfShape", "Split", "Tile", "Transpose"}
_COMPARING = {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "IsInf", "IsNaN"}
_LOGIC = _COMPARING | {"And", "Not", "Or", "Where", "Xor"}
NEVER_OVERFLOW = MOVING | _LOGIC | {"Abs", "Cast", "CastLike", "Ceil", "Clip", "Floor", "Max"}
NEVER_OVERFLOW |= {"Min", "Neg", "Relu", "Round", "Sign"}
# What other ops, such as Max, make of NaN depends on the runtime.
KEEP_NAN = (
    MOVING | _LOGIC | {"Add", "Div", "MatMul", "Mul", "Neg", "Pow", "ReduceSum", "Sub", "Sum"}
)


DIVIDING = {"Div", "Mod"}  # the least integer, divided by -1, kills the process


def integer_ends(dtype: DType, with_least: bool = True) -> Numbers:
    """Integers whose sums, products and negatives wrap around."""
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    halves = (high // 2 + 2, low // 2 - 1, math.isqrt(high) + 1)
    return high, low + (not with_least), high - 1, low + 1, *halves, 1, 2, 3


def around(numbers: Iterable[float]) -> list[float]:
    """These numbers and their neighbours, with either sign."""
    near = (m for n in numbers for m in (n, n / 10, n * 2, n + 1, n - 1))
    return list(dict.fromkeys(signed for number in near for signed in (number, -number)))


def in_type(numbers: Numbers, dtype: DType) -> Array:
    """The nearest numbers that `dtype` holds. A fraction becomes the next integer away from 0."""
    if is_float(dtype):
        most = float(ml_dtypes.finfo(dtype).max)
        wide = np.array(numbers, np.float64)
        return np.where(np.isinf(wide), wide, wide.clip(-most, most)).astype(dtype)
    finite = (n if math.isfinite(n) else 1 for n in numbers)
    whole = [math.ceil(n) if n > 0 else math.floor(n) for n in finite]
    if dtype.kind == "b":
        return np.array([n % 2 == 1 for n in whole])
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return np.array([min(max(n, low), high) for n in whole], dtype)
