"""Ops as 2-D Convs, for which alone onnxruntime has a layout with the channels in blocks."""

from typing import Any

import numpy as np

from engine import Array, Draft, Value, fits_into, need, op, rule, same

BLOCK = 16  # channels; onnxruntime's blocked layout holds 8 or 16 side by side
_WIDE = 2**13  # columns, as of a vocabulary, from which it is faster to transpose them as a matrix


def need_whole_blocks(x: Value, *channels: object) -> None:
    """onnxruntime computes float16 in float32, so that gets the layout too."""
    need(
        x.dtype in (np.float32, np.float16)
        and all(isinstance(n, int) and n % BLOCK == 0 for n in channels),
        "the blocked layout takes float32 or float16 channels in sixteens",
        says="the channels fill whole blocks",
    )


@rule("y = Conv(x, w, opt(b))", late=True)
def conv_1d_as_2d(x: Value, w: Value, b: Value | None, y: Value) -> Draft:
    """A sequence is an image of one row, and only for images has onnxruntime a blocked layout."""
    need(
        w.rank == 3 and y.auto_pad == "NOTSET",
        "the kernel must slide along one axis, with pads that are given",
        says="a kernel of {w.shape[2]} slides along one axis",
    )
    is_depthwise = y.group > 1 and same(w.shape[0], y.group) and same(w.shape[1], 1)
    need(
        y.group == 1 or is_depthwise,
        "other groups gain nothing by the blocked layout",
        says="the Conv has one group, or one for each channel",
        routine=True,
    )
    need_whole_blocks(x, *[y.group] * is_depthwise)
    sequence, kernels = _in_fours(x, w)
    image = op.Conv(
        op.Unsqueeze(sequence, axes=[2]),
        op.Unsqueeze(w, axes=[2]) if kernels is None else kernels[:, :, None],
        b,
        group=y.group,
        strides=[1, *y.strides],
        dilations=[1, *y.dilations],
        pads=[0, y.pads[0], 0, y.pads[1]],
    )
    return op.Squeeze(image, axes=[2])


def _in_fours(x: Value, w: Value) -> tuple[Value | Draft, Array | None]:
    """With channels of zeros. Of one group, the layout takes under 8, or a multiple of 4."""
    if w.array is None or w.array.shape[1] < 8 or not (lacking := -w.array.shape[1] % 4):
        return x, w.array
    return op.Pad(x, pads=[0, 0, 0, 0, lacking, 0]), np.pad(w.array, [(0, 0), (0, lacking), (0, 0)])


@rule("y = Add(Mul(x, const(scale)), const(shift))", late=True)
def scale_and_shift_as_conv(x: Value, scale: Array, shift: Array, y: Value) -> Draft:
    """A scale and a shift by channel are a depthwise Conv, which stays in the blocked layout."""
    need(
        x.rank == 4 and all(map(x.site.graph.is_positive, x.shape[2:])),
        "a Conv takes images that are not empty",
        says="{x} holds images that are not empty",
    )
    channels = x.shape[1]
    need_whole_blocks(x, channels)
    need(
        all(fits_into(each.shape, (1, channels, 1, 1)) for each in (scale, shift)),
        "the constants must vary along the channel axis alone",
        says="the constants hold at most one number for each channel",
    )
    weights, bias = (np.broadcast_to(each.ravel(), channels) for each in (scale, shift))
    return op.Conv(x, weights.reshape(-1, 1, 1, 1), bias, group=channels)


@rule(
    """
    w = Transpose(stored, perm=[1, 0]) | stored
    product = MatMul(x, w) | Gemm(x, w, opt(b), transA=0, alpha=1.0, beta=1.0)
    y = Add(product, added) | product
    """,
    late=True,
)
def product_as_conv(
    x: Value, w: Value, stored: Value, b: Value | None, added: Value | None,
    product: Value, y: Value,
) -> Draft:  # fmt: skip
    """Rows times a weight are pixels under a 1 by 1 Conv, whose kernel is faster on few rows."""
    need(
        stored.array is not None and stored.rank == 2 and x.rank > 1,
        "rows must be multiplied by a constant matrix",
        says="the rows of {x} are multiplied by the constant matrix {stored}",
    )
    need_whole_blocks(x, x.shape[-1])
    biases = [each for each in (b, added) if each]
    need(
        len(biases) < 2 and all(_is_bias(each, product) for each in biases),
        "a Conv adds one constant for each channel",
        says="nothing but a bias for each column is added",
        routine=True,
    )
    reader = None if biases else product.only_reader
    need(
        not (reader and reader.op_type == "Add" and any(_is_bias(e, y) for e in reader.inputs)),
        "the bias that follows goes into the same Conv",
        says="no bias follows",
        routine=True,
        preference=True,
    )
    has_row_for_each_output = (w != stored) != bool(product.attrs.get("transB"))
    image_shape, result_shape = _shapes(x, product)
    image = op.Transpose(_reshaped(x, image_shape), perm=[0, 3, 1, 2])
    result = op.Conv(image, _kernels(stored, has_row_for_each_output), *biases)
    if (width := product.shape[-1]) < _WIDE:
        return _reshaped(op.Transpose(result, perm=[0, 2, 3, 1]), result_shape)
    return _reshaped(op.Transpose(op.Reshape(result, [width, -1]), perm=[1, 0]), result_shape)


def _is_bias(value: Value, product: Value) -> bool:
    return value.array is not None and value.array.shape == (product.shape[-1],)


def _kernels(stored: Value, has_row_for_each_output: bool) -> Any:
    """A shared weight, such as an embedding, stays stored once."""
    if stored.array is None or stored.is_shared:
        rows = stored if has_row_for_each_output else op.Transpose(stored, perm=[1, 0])
        return op.Unsqueeze(rows, axes=[2, 3])
    return (stored.array if has_row_for_each_output else stored.array.T)[:, :, None, None]


def _shapes(x: Value, product: Value) -> tuple[Any, Any]:
    """Of an image with a pixel for each row, and of the result.

    onnxruntime refuses an image without pixels. So no rows become a batch of no images.
    """
    *leading, channels = x.shape
    if all(isinstance(size, int) and size > 0 for size in leading):
        return [1, 1, -1, channels], list(product.shape)
    sizes = op.Shape(x, end=-1)
    rows = op.ReduceProd(sizes, keepdims=1)
    image = op.Concat(op.Min(rows, [1]), [1], op.Max(rows, [1]), [channels], axis=0)
    return image, op.Concat(sizes, [product.shape[-1]], axis=0)


def _reshaped(x: Any, shape: Any) -> Draft:
    return op.Reshape(x, shape, allowzero=None if isinstance(shape, list) else 1)
