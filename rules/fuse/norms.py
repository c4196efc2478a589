"""Normalisations that an exporter spelled out."""

from typing import Any

import numpy as np

from engine import Array, Draft, Value, fits_into, need, op, rule
from rules.helpers import positive_axes

# (x - mean) / sqrt(variance + eps)
NORMALISED = """
    centred = Sub(x, ReduceMean(x, axes=axes, keepdims=1))
    variance = ReduceMean(Pow(centred, full(2)) | Mul(centred, centred), axes=again, keepdims=1)
    spread = Sqrt(Add(variance, full(eps)))
    normalised = Div(centred, spread) | Mul(centred, Reciprocal(spread) | Div(full(1), spread))
"""


def first_normalised_axis(x: Value, axes: Any, again: Any, y: Value) -> int:
    need(axes and again, "both means must name their axes")
    of_mean, of_variance = (sorted(positive_axes(each, x.rank)) for each in (axes, again))
    need(of_mean == of_variance, "mean and variance must be over the same axes")
    need(of_mean == list(range(of_mean[0], x.rank)), "these must be the last axes")
    need(x.shape == y.shape, "the constants must not broadcast x")
    return of_mean[0]


def varies_within(constant: Array | None, sizes: Any) -> bool:
    """Whether a constant broadcasts along no axes but the last ones, which have these sizes."""
    if constant is None:
        return False
    extra = max(0, constant.ndim - len(sizes))
    return set(constant.shape[:extra]) <= {1} and bool(fits_into(constant.shape[extra:], sizes))


def goes_on(y: Value, op_type: str, sizes: Any) -> bool:
    """Whether `y` is only scaled or shifted by a constant, which a longer match will take in."""
    reader = y.only_reader
    return (
        reader is not None
        and reader.op_type == op_type
        and reader.fact.shape == y.shape
        and any(varies_within(operand.array, sizes) for operand in reader.inputs)
    )


def spread_over(constant: Array, sizes: Any) -> Array:
    return np.broadcast_to(constant.reshape(constant.shape[-len(sizes) :]), sizes)


@rule(f"""
    {NORMALISED}
    y = Add(Mul(normalised, const(gain)), const(bias)) | Mul(normalised, const(gain)) | normalised
""")
def fuse_layer_norm(
    x: Value, axes: Any, again: Any, eps: Any, gain: Array | None, bias: Array | None, y: Value
) -> Draft:
    """Subtracting the mean and dividing by the deviation, over the last axes, is a layer norm."""
    axis = first_normalised_axis(x, axes, again, y)
    sizes = x.shape[axis:]
    need(sizes.is_static, "the gain needs the sizes of these axes")
    need(x.dtype.itemsize <= 4, "the op takes its statistics in float32")
    given = [each for each in (gain, bias) if each is not None]
    need(all(varies_within(each, sizes) for each in given), "gain and bias vary only on these axes")
    if bias is None:
        need(not goes_on(y, "Mul" if gain is None else "Add", sizes), "a longer match follows")
    affine = [spread_over(each, sizes) for each in given or [np.ones(1)]]
    return op.LayerNormalization(x, *affine, axis=axis - x.rank, epsilon=float(eps))


@rule(NORMALISED, late=True)
def fuse_instance_norm(x: Value, axes: Any, again: Any, eps: Any, normalised: Value) -> Draft:
    """Normalising each channel over all its positions is an instance norm."""
    need(first_normalised_axis(x, axes, again, normalised) == 2, "all axes after the channels")
    channels = x.shape[1]
    need(isinstance(channels, int), "the scale needs the number of channels")
    need(x.dtype == np.float32, "runtimes have the op for float32")
    return op.InstanceNormalization(x, np.ones(channels), np.zeros(channels), epsilon=float(eps))
