"""From the masks of an attention that is spelled out to the one that the op takes.

They differ on a row that is masked wholly. Softmax makes NaN of a row of -inf, and equal weights
of a row of the lowest float. onnxruntime's Attention gives zeros for both.
"""

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from engine import Draft, Shape, Value, broadcast_shapes, need, op
from engine.model import RESHAPING, DType
from rules.attention.causal import Triangle, triangle_of
from rules.helpers import wide
from rules.positions import DEEPEST

HIDING = -1e30  # no score is left in a sum with this, and its weight is 0
_COARSE_IN_FLOAT16 = -16  # below this, float16 rounds a sum with a score by 1% of its weight
_SMALL_SCORE = 2**-7
_WIDENING = (np.float16, np.float32)
_PICKING = RESHAPING | {"Expand", "Gather", "Slice", "Tile", "Transpose", "Trilu"}


def lowest(dtype: DType) -> float:
    return float(ml_dtypes.finfo(dtype).min)


class Floor(NamedTuple):
    """How low the elements of a mask may be."""

    finite: float  # none but -inf is lower
    infinite: bool  # whether any may be -inf
    is_bound: bool = False  # nothing is known of the numbers, so `finite` is the type's lowest


def floor_of_array(array: Any) -> Floor:
    numbers = wide(array)
    finite = numbers.min(where=np.isfinite(numbers), initial=0)
    return Floor(float(finite), bool(np.isneginf(numbers).any()))


def floor_of_either(a: Floor, b: Floor) -> Floor:
    return Floor(min(a.finite, b.finite), a.infinite or b.infinite, a.is_bound or b.is_bound)


def floor_of_sum(a: Floor, b: Floor, dtype: DType) -> Floor:
    total = a.finite + b.finite
    infinite = a.infinite or b.infinite or total < lowest(dtype)
    return Floor(max(total, lowest(dtype)), infinite, a.is_bound or b.is_bound)


def floor_of(mask: Value, depth: int = DEEPEST) -> Floor:
    if mask.array is not None:
        return floor_of_array(mask.array)
    is_widened = mask.op_type == "Cast" and (mask.inputs[0].dtype, mask.dtype) == _WIDENING
    if (mask.op_type in _PICKING or is_widened) and depth:
        return floor_of(mask.look_through()[0], depth - 1)
    if mask.op_type in ("Where", "Add") and depth:
        a, b = (floor_of(each, depth // 2) for each in mask.look_through()[-2:])
        return floor_of_either(a, b) if mask.op_type == "Where" else floor_of_sum(a, b, mask.dtype)
    fill = mask.fill()[0] if mask.op_type == "ConstantOfShape" else None
    return Floor(lowest(mask.dtype), True, True) if fill is None else floor_of_array(fill)


class Bias(NamedTuple):
    """What is added to the scores before the Softmax."""

    value: Any
    shape: Shape
    floor: Floor
    triangle: Triangle | None = None

    @property
    def is_causal(self) -> bool:
        found = self.triangle
        return found is not None and found.lower == 0 and float(found.upper) <= HIDING


def with_mask(bias: Bias | None, scores: Value, masked: Value) -> Bias | None:
    """`bias`, and then the Add, Where or Max that makes `masked` of `scores`, if any does."""
    if masked == scores:
        return bias
    if masked.op_type == "Max":
        return _limited(bias, scores, masked)
    return (_added if masked.op_type == "Add" else _selected)(bias, scores, masked)


def _hiding_number(filler: Value) -> float:
    """Putting a number in a score's place is adding it, if it is so low that the score is lost."""
    fill = float(filler.fill()[0])
    need(
        fill <= HIDING,
        "Attention adds its mask, and only -1e30 or less leaves nothing of a score",
        says="masked scores become {fill}, as they do when that is added",
    )
    return fill


def _limited(bias: Bias | None, scores: Value, masked: Value) -> Bias | None:
    limit = _hiding_number(masked.inputs[masked.inputs[0] == scores])
    if bias is None or limit == -np.inf:
        return bias
    return Bias(op.Max(bias.value, limit), bias.shape, Floor(limit, False))


def _added(bias: Bias | None, scores: Value, masked: Value) -> Bias:
    mask, dtype = masked.inputs[masked.inputs[0] == scores], masked.dtype
    need(mask != scores, "the scores are added to themselves", says="{mask} is added", routine=True)
    added = Bias(mask, mask.shape, floor_of(mask), triangle_of(mask))
    if bias is None:
        return added
    terms = (_lifted(b, dtype) if is_coarse(b.floor, dtype) else b.value for b in (bias, added))
    shape = broadcast_shapes(bias.shape, added.shape)
    return Bias(op.Add(*terms), shape, floor_of_sum(bias.floor, added.floor, dtype))


def _selected(bias: Bias | None, scores: Value, masked: Value) -> Bias:
    condition, *branches = masked.inputs
    fill = _hiding_number(branches[branches[0] == scores])
    order = 1 if branches[0] == scores else -1
    kept = bias or Bias(np.zeros((), masked.dtype), Shape(), Floor(0, False))
    value = op.Where(condition, *[kept.value, np.array(fill, masked.dtype)][::order])
    floor = floor_of_either(kept.floor, floor_of_array(fill))
    return Bias(value, broadcast_shapes(kept.shape, condition.shape), floor)


def is_coarse(floor: Floor, dtype: DType) -> bool:
    return bool(dtype == np.float16 and floor.finite < _COARSE_IN_FLOAT16)


def _lifted(bias: Bias, dtype: DType, keeps_inf: bool = True) -> Draft:
    """Softmax ignores a shift of a whole row. This one lifts a row off the lowest float.

    Unless it `keeps_inf`, it makes NaN of a row of -inf.
    """
    top = op.ReduceMax(bias.value, axes=[-1] if bias.shape else None)
    if keeps_inf and bias.floor.infinite:
        top = op.Max(top, lowest(dtype))
    share = op.Max(_keeps_digits(top), _ulp(dtype)) if dtype == np.float16 else _ulp(dtype)
    return op.Sub(bias.value, op.Mul(top, share))


def _keeps_digits(top: Draft) -> Draft:
    """1 if a small score outlasts a float16 sum with `top`, else 0.

    By ONNX's definition it is lost, while onnxruntime adds in float32. Its Attention rounds the
    sum all the same, so there the row must be lifted to 0.
    """
    return op.Div(op.Sub(op.Add(top, _SMALL_SCORE), top), _SMALL_SCORE)


def _ulp(dtype: DType) -> float:
    return float(ml_dtypes.finfo(dtype).eps)


def for_masked_rows(bias: Bias, dtype: DType, zeroes_nan: bool) -> Any:
    """The bias, changed so that Attention treats a wholly masked row as the old nodes did."""
    if isinstance(bias.value, Value) and (rows := bias.value.array) is not None:
        tops = wide(rows).max(axis=-1, initial=-np.inf) if rows.ndim else wide(rows)
        need(
            dtype != np.float16 or not ((tops < _COARSE_IN_FLOAT16) & np.isfinite(tops)).any(),
            "runtimes disagree on a float16 row that a constant masks wholly",
            says="the constant masks no float16 row wholly",
            routine=True,
        )
    may_be_lowest = bias.floor.finite == lowest(dtype)
    if is_coarse(bias.floor, dtype) or (bias.floor.infinite and (may_be_lowest or not zeroes_nan)):
        return _lifted(bias, dtype, keeps_inf=zeroes_nan)
    return op.Max(bias.value, lowest(dtype) * (1 - _ulp(dtype))) if may_be_lowest else bias.value
