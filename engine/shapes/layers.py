"""Shape formulas of convolutions, pools, matrix products, Attention, Einsum and Resize."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from engine.model import Fact, Shape, Size, broadcast, broadcast_shapes, dims
from engine.shapes.operands import NotKnown, Operands


def conv(node: Operands) -> Fact:
    x, w = node.shape(0), node.shape(1)
    return node.result([x[0], w[0], *_windows(node, w[2:])])


def sizes_that_a_conv_needs(result: Shape | None) -> list[Size]:
    """Sizes that are at least 1, since a Conv fails where its kernel does not fit once."""
    sizes = (dims.at_least_one(size) for size in (result or ())[2:])
    return [size for size in sizes if dims.lower_bound(size) < 1]


def pool(node: Operands) -> list[Fact]:
    values = node.result([*node.shape()[:2], *_windows(node, node.setting("kernel_shape"))])
    return [values, values._replace(dtype=np.dtype("int64"))][: len(node.node.outputs)]


def _windows(node: Operands, kernel: Sequence[Size]) -> list[Size]:
    """How many times the kernel fits along each spatial axis."""
    same_padding = node.setting("auto_pad").startswith("SAME")
    is_pool = node.node.op_type != "Conv"
    counts: list[Size] = []
    for axis, (size, stride, reach, before, after) in enumerate(_spatial_axes(node, kernel)):
        room = size + before + after - reach
        if same_padding:
            count = (size + stride - 1) // stride
        elif node.setting("ceil_mode"):
            count = (room + stride - 1) // stride + 1
        else:
            count = room // stride + 1
        # Runtimes disagree on a last window that starts in the padding, on a kernel that is
        # larger than its input, and on how a dilated pool pads itself.
        starts_inside = not node.setting("ceil_mode") or (count - 1) * stride < size + before
        dilated_pool = same_padding and is_pool and reach != kernel[axis]
        if not starts_inside or dilated_pool or (not same_padding and room < 0):
            count = node.unknown_size(2 + axis)
        elif is_pool and not same_padding and _may_jut_out(room, size, node):
            count = dims.opaque("windows", room, stride, node.setting("ceil_mode"))
        counts.append(count)
    return counts


def _may_jut_out(room: Size, size: Size, pool: Operands) -> bool:
    """Whether the kernel may be larger than its input. Runtimes refuse to pool an empty axis."""
    return dims.lower_bound(room, pool.nonzero.union(dims.factors(size))) < 0


def conv_transpose(node: Operands) -> Fact:
    x, w = node.shape(0), node.shape(1)
    if node.setting("output_shape") or node.setting("auto_pad").startswith("SAME"):
        sizes = [node.unknown_size(axis) for axis in range(2, len(x))]
    else:
        extras = node.setting("output_padding", [0] * (len(x) - 2))
        sizes = [
            (size - 1) * stride + extra + reach - before - after
            for (size, stride, reach, before, after), extra in zip(
                _spatial_axes(node, w[2:]), extras, strict=True
            )
        ]
    return node.result([x[0], w[1] * node.setting("group"), *sizes])


def _spatial_axes(node: Operands, kernel: Sequence[Size]) -> list[tuple[Size, int, Size, int, int]]:
    count = len(kernel)
    pads, dilations = node.setting("pads", [0] * 2 * count), node.setting("dilations", [1] * count)
    if node.setting("auto_pad") == "VALID":
        pads = [0] * 2 * count
    reaches = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
    strides = node.setting("strides", [1] * count)
    return list(zip(node.shape()[2:], strides, reaches, pads[:count], pads[count:], strict=True))


def matmul(node: Operands) -> Fact:
    a, b = node.shape(0), node.shape(1)
    if a[-1] != b[-min(2, len(b))]:
        raise ValueError(f"{a} cannot be multiplied by {b}")
    columns = b[-1:] if len(b) > 1 else ()
    return node.result([*broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *columns])


def attention(node: Operands) -> list[Fact]:
    """The result, the keys and the values with their past, and the scores."""
    q, k, v = (
        _with_head_axis(node.shape(index), node.setting(heads))
        for index, heads in enumerate(("q_num_heads", "kv_num_heads", "kv_num_heads"))
    )
    has_past = any(node.node.inputs[4:5])
    key_count, value_count = (
        new[2] + (node.shape(past)[2] if has_past else 0) for new, past in ((k, 4), (v, 5))
    )
    result = [*q[:3], v[3]] if len(node.shape()) == 4 else [q[0], q[2], q[1] * v[3]]
    return [
        node.result(result),
        node.result([*k[:2], key_count, k[3]]),
        node.result([*v[:2], value_count, v[3]], dtype=node[2].dtype),
        node.result([*q[:3], key_count]),
    ][: len(node.node.outputs)]


def _with_head_axis(shape: Sequence[Size], heads: int | None) -> Sequence[Size]:
    if len(shape) == 4:
        return shape
    if len(shape) != 3 or not heads or heads < 0:
        raise ValueError(f"{shape} cannot be parted into {heads} heads")
    return [shape[0], heads, shape[1], shape[2] // heads]


def einsum(node: Operands) -> Fact:
    """An axis of size 1 broadcasts, where onnx's inference takes a letter's first size."""
    left, arrow, output = node.setting("equation").replace(" ", "").partition("->")
    sizes: dict[str, Size] = {}
    unlettered: Sequence[Size] = ()
    for index, term in zip(node.indices, left.split(","), strict=True):
        shape = node.shape(index)
        before, _, after = term.partition("...")
        end = len(shape) - len(after)
        unlettered = broadcast_shapes(unlettered, shape[len(before) : end])
        for letter, size in zip(before + after, shape[: len(before)] + shape[end:], strict=True):
            sizes[letter] = broadcast(sizes.get(letter, 1), size)
    if not arrow:
        output = "..." + "".join(sorted(letter for letter in sizes if left.count(letter) == 1))
    before, dots, after = output.partition("...")
    if not set(before + after) <= sizes.keys() or (unlettered and not dots):
        raise NotKnown
    leading, trailing = ([sizes[letter] for letter in part] for part in (before, after))
    return node.result([*leading, *unlettered, *trailing])


def resize(node: Operands) -> Fact:
    shape = list(node.shape())
    axes = node.axes(len(shape), default=range(len(shape)))
    if sizes := node.setting("sizes"):
        if node.setting("keep_aspect_ratio_policy") != "stretch":
            raise NotKnown
        for axis, size in zip(axes, sizes, strict=True):
            shape[axis] = size
        return node.result(shape)
    crops = node.setting("coordinate_transformation_mode") == "tf_crop_and_resize"
    for axis, scale in zip(axes, node.setting("scales"), strict=True):
        if crops:
            shape[axis] = node.unknown_size(axis)
        elif scale.is_integer():
            shape[axis] *= int(scale)
        elif isinstance(shape[axis], int):
            shape[axis] = int(np.float32(scale) * np.float32(shape[axis]))
        else:
            shape[axis] = dims.opaque("scaled", shape[axis], scale)
    return node.result(shape)
