"""Shape formulas of ops that only move elements. They also follow the elements of shape vectors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from engine.model import MAX_CONTENT, Fact, Shape, Size, broadcast_shapes, dims, same
from engine.shapes.operands import NotKnown, Operands

_INT64 = np.dtype("int64")
_ENDLESS = 2**31 - 1  # exporters write "to the end" as the largest int32 or int64


def shape_of(node: Operands) -> Fact:
    if node[0].shape is None:
        return Fact(_INT64, Shape([node.unknown_size(0)]))
    sizes = node.shape()[node.setting("start") : node.setting("end")]
    return Fact(_INT64, Shape([len(sizes)]), tuple(sizes))


def size_of(node: Operands) -> Fact:
    return Fact(_INT64, Shape(), (dims.product(node.shape()),))


def non_zero(node: Operands) -> Fact:
    """Of a scalar, ONNX gives no rows and onnxruntime gives one."""
    rows = len(node[0].shape or ()) or node.unknown_size(0)
    return Fact(_INT64, Shape([rows, node.unknown_size(1)]))


def reshape(node: Operands) -> Fact:
    shape, target = node[0].shape, list(node.setting("shape"))
    copies = not node.setting("allowzero")
    unsure = []  # the axes whose entry is -1, or may turn out to be -1 or 0
    for axis, size in enumerate(target):
        if same(size, 0) and copies:
            if shape is not None and axis >= len(shape):
                raise ValueError(f"the 0 at axis {axis} copies a dim that {shape} does not have")
            target[axis] = node.unknown_size(axis) if shape is None else shape[axis]
        elif not _stands_for_itself(node, size, axis, copies):
            unsure.append(axis)
    rest = dims.product(size for axis, size in enumerate(target) if axis not in unsure)
    # Beside an empty axis any size fits, but for a -1, which fails there.
    is_filled = dims.lower_bound(rest, node.nonzero) > 0
    is_implied = len(unsure) == 1 and (same(target[unsure[0]], -1) or is_filled)
    if is_implied and shape is not None:
        total = dims.product(shape)
        exact = dims.divide(total, rest)
        target[unsure[0]] = dims.opaque("quotient", total, rest) if exact is None else exact
    else:
        target = [node.unknown_size(i) if i in unsure else size for i, size in enumerate(target)]
    if shape is not None and dims.product(shape) != dims.product(target):
        raise ValueError(f"{shape} cannot be reshaped to {Shape(target)}")
    return _with_same_elements(node, target)


def _stands_for_itself(node: Operands, size: Size, axis: int, copies: bool) -> bool:
    """Whether this entry of a Reshape's target is the size of the result's axis."""
    shape = node[0].shape
    if dims.lower_bound(size, node.nonzero) > 0:
        return True
    if dims.lower_bound(size) < 0 and not any(same(size, each) for each in shape or ()):
        return False
    # A 0 is harmless if it copies nothing, has nothing to copy, or copies another 0.
    if not copies or shape is None:
        return not copies
    return axis >= len(shape) or dims.divide(shape[axis], size) is not None


def sizes_that_fail_at_zero(node: Operands, result: Shape | None) -> list[Size]:
    """A Reshape fails on a 0 that has no dim to copy, and on a -1 beside an empty axis."""
    shape, target = node[0].shape, node.elements(1)
    if shape is None or target is None or result is None or node.setting("allowzero"):
        return []
    entries = list(target.flat)
    sizes = entries[len(shape) :]
    if any(same(entry, -1) for entry in entries):
        sizes += [size for size, entry in zip(result, entries, strict=True) if not same(entry, -1)]
    return [factor for size in sizes for factor in dims.factors(size)]


def flatten(node: Operands) -> Fact:
    shape, axis = node.shape(), node.setting("axis")
    return _with_same_elements(node, [dims.product(shape[:axis]), dims.product(shape[axis:])])


def squeeze(node: Operands) -> Fact:
    shape = node.shape()
    if not node.setting("axes"):
        if not shape.is_static or node.setting("axes") is not None:
            return Fact(node[0].dtype)  # runtimes disagree on an empty list of axes
        return _with_same_elements(node, [size for size in shape if size != 1])
    axes = node.axes(len(shape))
    return _with_same_elements(node, [size for i, size in enumerate(shape) if i not in axes])


def unsqueeze(node: Operands) -> Fact:
    shape = list(node.shape())
    for axis in sorted(node.axes(len(shape) + len(node.setting("axes")))):
        shape.insert(axis, 1)
    return _with_same_elements(node, shape)


def _with_same_elements(node: Operands, shape: Sequence[Size]) -> Fact:
    elements = node.elements(0) if Shape(shape).is_static else None
    return node.result(shape, elements)


def transpose(node: Operands) -> Fact:
    shape = node[0].shape
    perm = node.setting("perm") or range(len(node.shape()))[::-1]
    if shape is None:
        return node.result(node.unknown_size(axis) for axis in range(len(perm)))
    if sorted(perm) != list(range(len(shape))):
        raise ValueError(f"{list(perm)} is no permutation of the axes of {shape}")
    elements = node.elements(0)
    return node.result(
        [shape[i] for i in perm], None if elements is None else elements.transpose(perm)
    )


def concat(node: Operands) -> Fact:
    shapes = [node.shape(index) for index in node.indices]
    axis = range(len(shapes[0]))[node.setting("axis")]
    # onnxruntime lets an empty operand have any other sizes.
    trusted = [shape for shape in shapes if not any(same(size, 0) for size in shape)] or shapes
    result = [
        next((size for size in sizes if isinstance(size, int)), sizes[0])
        for sizes in zip(*trusted, strict=True)
    ]
    result[axis] = sum(shape[axis] for shape in shapes)
    parts = [part for index in node.indices if (part := node.elements(index)) is not None]
    return node.result(result, np.concatenate(parts, axis) if len(parts) == len(shapes) else None)


def split(node: Operands) -> list[Fact]:
    shape, count = node.shape(), len(node.node.outputs)
    axis = range(len(shape))[node.setting("axis")]
    sizes = node.setting("split")
    if not sizes:
        part = (shape[axis] + count - 1) // count
        sizes = [part] * (count - 1) + [shape[axis] - part * (count - 1)]
    if len(sizes) != count:
        raise ValueError(f"{len(sizes)} sizes for {count} outputs")
    elements, parts = node.elements(0), [None] * count
    if elements is not None and Shape(sizes).is_static:
        parts = np.split(elements, np.cumsum(sizes)[:-1], axis)  # type: ignore[assignment]
    return [
        node.result([*shape[:axis], size, *shape[axis + 1 :]], part)
        for size, part in zip(sizes, parts, strict=True)
    ]


def gather(node: Operands) -> Fact:
    shape = node.shape()
    axis = range(len(shape))[node.setting("axis")]
    result = [*shape[:axis], *node.shape(1), *shape[axis + 1 :]]
    indices = node[1].content
    if indices is None or not Shape(indices).is_static or (data := node.elements(0)) is None:
        return node.result(result)
    return node.result(result, np.take(data, np.array(indices, int), axis))


def slice_of(node: Operands) -> Fact:
    shape, starts, ends = list(node.shape()), node.setting("starts"), node.setting("ends")
    axes = node.axes(len(shape), default=range(len(starts)))
    elements = node.elements(0)
    steps = node.setting("steps", [1] * len(starts))
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        if Shape([shape[axis], start, end, step]).is_static:
            picked = sliced_indices(shape[axis], start, end, step)
            shape[axis] = len(picked)
            elements = None if elements is None else np.take(elements, np.array(picked, int), axis)
        else:
            shape[axis], elements = _sliced_size(shape[axis], start, end, step, node.nonzero), None
    return node.result(shape, elements)


def sliced_indices(size: int, start: int, end: int, step: int) -> range:
    """The indices that a Slice picks. Going backward, ONNX clamps the start, unlike Python."""
    if step < 0 and size:
        start = max(start, -size)
        end = -size - 1 if end in (_ENDLESS, 2**63 - 1) else end  # as onnxruntime reads them
    return range(size)[start:end:step]


def _sliced_size(size: Size, start: Size, end: Size, step: Size, nonzero: frozenset[Size]) -> Size:
    first, last = _bound(start, size, nonzero), _bound(end, size, nonzero)
    if isinstance(step, int) and step > 0 and first is not None and last is not None:
        length = last if same(first, 0) else dims.maximum(last - first, 0, nonzero)
        if isinstance(start, dims.Dim) and start >= 0 and end >= start:  # a moving window
            length = dims.minimum(end - start, dims.maximum(size - start, 0))
        return (length + step - 1) // step
    if same(step, -1) and same(start, -1) and end <= -_ENDLESS:
        return size
    return dims.opaque("slice", size, start, end, step)


def _bound(index: Size, size: Size, nonzero: frozenset[Size]) -> Size | None:
    if same(index, 0):
        return 0
    if index >= _ENDLESS or same(index, size):
        return size
    if index >= 0:
        return dims.minimum(index, size)
    return dims.maximum(size + index, 0, nonzero) if index < 0 else None


def expand(node: Operands) -> Fact:
    shape = broadcast_shapes(node.shape(), node.setting("shape"))
    elements = node.elements(0)
    if elements is None or not shape.is_static or dims.product(shape) > MAX_CONTENT:
        return node.result(shape)
    return node.result(shape, np.broadcast_to(elements, shape))


def constant_of_shape(node: Operands) -> Fact:
    value = node.setting("value")
    fill = value.array if value else np.zeros(1, np.float32)
    shape = Shape(node.setting("input"))
    if fill.dtype.kind in "ib" and shape.is_static and 0 <= dims.product(shape) <= MAX_CONTENT:
        return Fact(fill.dtype, shape, (int(fill.item()),) * int(np.prod(shape)))
    return Fact(fill.dtype, shape)


def tile(node: Operands) -> Fact:
    return node.result(a * b for a, b in zip(node.shape(), node.setting("repeats"), strict=True))


def pad(node: Operands) -> Fact:
    shape, pads = list(node.shape()), node.setting("pads")
    axes = node.axes(len(shape), default=range(len(shape)))
    if len(pads) != 2 * len(axes):
        raise NotKnown
    for index, axis in enumerate(axes):
        shape[axis] += pads[index] + pads[index + len(axes)]
    return node.result(shape)
