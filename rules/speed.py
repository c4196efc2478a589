"""Forms that may take more nodes and less time. `--fastest` keeps those that pay."""

import numpy as np

from engine import Array, Draft, Value, fits_into, is_float, need, op, rule, same
from rules.helpers import need_free_broadcast

_BLOCK = 16  # channels; onnxruntime's blocked layout holds 8 or 16 side by side


def need_whole_blocks(x: Value, *channels: object) -> None:
    need(
        x.dtype == np.float32 and all(isinstance(n, int) and n % _BLOCK == 0 for n in channels),
        "the blocked layout takes float32 channels in sixteens",
        says="the channels fill whole blocks of float32",
    )


@rule("y = Conv(x, w, opt(b))", late=True)
def conv_1d_as_2d(x: Value, w: Value, b: Value | None, y: Value) -> Draft:
    """A sequence is an image of one row, and only for images has onnxruntime a blocked layout."""
    need(
        w.rank == 3 and w.shape[2] > 1 and y.auto_pad == "NOTSET",
        "the kernel must slide along one axis, with pads that are given",
        says="a kernel of {w.shape[2]} slides along one axis",
    )
    is_depthwise = same(w.shape[0], y.group) and same(w.shape[1], 1)
    need(
        y.group == 1 or is_depthwise,
        "other groups gain nothing by the blocked layout",
        says="the Conv has one group, or one for each channel",
        routine=True,
    )
    need_whole_blocks(x, *w.shape[: 1 if is_depthwise else 2])
    image = op.Conv(
        op.Unsqueeze(x, axes=[2]),
        op.Unsqueeze(w, axes=[2]) if w.array is None else w.array[:, :, None],
        b,
        group=y.group,
        strides=[1, *y.strides],
        dilations=[1, *y.dilations],
        pads=[0, y.pads[0], 0, y.pads[1]],
    )
    return op.Squeeze(image, axes=[2])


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


@rule("""
    all_rows = (MatMul | LayerNormalization | unary | binary)(x, *others)
    y = Gather(all_rows, const(index), axis=axis)
""")
def pick_row_first(
    x: Value, others: list[Value], all_rows: Value, index: Array, axis: int
) -> Draft:
    """Where only one row is used, as a classifier uses one token, only that need be computed."""
    need(
        index.ndim == 0 and is_float(x.dtype),
        "one row of floats must be picked",
        says="row {index} alone is picked",
    )
    from_end, attrs = axis % all_rows.rank - all_rows.rank, all_rows.attrs
    if all_rows.op_type not in ("MatMul", "LayerNormalization"):
        need_free_broadcast(all_rows)
        operands = (_row(each, all_rows, index, from_end) for each in (x, *others))
        return all_rows.op(*operands, **attrs)
    is_norm = all_rows.op_type == "LayerNormalization"
    mixed = x.rank - all_rows.axis % x.rank if is_norm else 1  # how many of the last axes
    need(
        -from_end > mixed and all(e.rank <= mixed if is_norm else e.rank == 2 for e in others if e),
        "each row must be computed alike, and from itself alone",
        says="{all_rows} computes each row alike, and from itself alone",
    )
    row = op.Gather(x, index, axis=x.rank + from_end)
    return all_rows.op(row, *others, **attrs | ({"axis": -mixed} if is_norm else {}))


def _row(operand: Value | None, result: Value, index: Array, from_end: int) -> Value | Draft | None:
    if operand is None or operand.rank < -from_end:
        return operand
    size, axis = operand.shape[from_end], operand.rank + from_end
    if same(size, result.shape[from_end]):
        return op.Gather(operand, index, axis=axis)
    need(
        same(size, 1),
        "it must be known whether an operand is broadcast along that axis",
        says="{operand} is broadcast along that axis",
    )
    return op.Squeeze(operand, axes=[axis])
