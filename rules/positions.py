"""Integer tensors that only count positions, as `arange(n)[:, None] + offset` does."""

from typing import Any, NamedTuple

import numpy as np

from engine import Array, Shape, Value, same
from engine.model import RESHAPING, Size

DEEPEST = 12  # nodes that an analysis looks through


class Grid(NamedTuple):
    """The element at [i, j, …] is start + i * steps[0] + j * steps[1] + …"""

    start: Size
    steps: tuple[Size, ...]  # 0 along an axis of size 1

    def counts(self, *steps: Size) -> bool:
        """Whether it starts at 0, and has these steps."""
        return bool(Shape((self.start, *self.steps)) == (0, *steps))


def steps_in(shape: Shape, steps: list[Size]) -> tuple[Size, ...]:
    return tuple(0 if same(size, 1) else step for size, step in zip(shape, steps, strict=True))


def grid_of(value: Value, depth: int = DEEPEST) -> Grid | None:
    dtype, shape, content, _ = value.fact
    if dtype != np.int64 or shape is None or not depth:
        return None
    if content is not None and len(content) == 1:
        return Grid(content[0], (0,) * len(shape))
    if value.array is not None:
        return _of_array(value.array)
    if value.op_type == "Range":
        start, _, step = (each.fact.content for each in value.look_through())
        return Grid(start[0], steps_in(shape, [step[0]])) if start and step else None
    if value.op_type in RESHAPING:
        return _reshaped(value.look_through()[0], shape, depth - 1)
    if value.op_type == "Expand":
        return broadcast_grid(value.look_through()[0], shape, depth - 1)
    if value.op_type in ("Add", "Sub", "Mul"):
        a, b = (broadcast_grid(each, shape, depth - 1) for each in value.look_through())
        return combined(value.op_type, a, b) if a and b else None
    return None


def broadcast_grid(value: Value, shape: Shape, depth: int = DEEPEST) -> Grid | None:
    """The grid of `value` once it is broadcast to `shape`."""
    if not (grid := grid_of(value, depth)):
        return None
    added = len(shape) - value.rank
    axes = zip(grid.steps, value.shape, shape[added:], strict=True)
    if not all(same(step, 0) or same(size, full) for step, size, full in axes):
        return None  # a dynamic size may be 1, and is then repeated and not counted
    return Grid(grid.start, (0,) * added + grid.steps)


def combined(op_type: str, a: Grid, b: Grid) -> Grid | None:
    """The Add, Sub or Mul of two grids of one shape."""
    if op_type != "Mul":
        sign = 1 if op_type == "Add" else -1
        steps = (x + sign * y for x, y in zip(a.steps, b.steps, strict=True))
        return Grid(a.start + sign * b.start, tuple(steps))
    for factor, grid in ((a, b), (b, a)):
        if all(same(step, 0) for step in factor.steps):
            return Grid(grid.start * factor.start, tuple(s * factor.start for s in grid.steps))
    return None


def long_axes(shape: Shape) -> Shape:
    return Shape(size for size in shape if not same(size, 1))


def _reshaped(source: Value, shape: Shape, depth: int) -> Grid | None:
    grid = grid_of(source, depth)
    if not (grid and long_axes(source.shape) == long_axes(shape)):
        return None
    steps = (step for step, size in zip(grid.steps, source.shape, strict=True) if not same(size, 1))
    return Grid(grid.start, tuple(0 if same(size, 1) else next(steps) for size in shape))


def _of_array(array: Array) -> Grid | None:
    if not array.size:
        return None
    start = int(array.flat[0])
    seconds = (array.take(min(1, size - 1), axis) for axis, size in enumerate(array.shape))
    steps = tuple(int(np.ravel(second)[0]) - start for second in seconds)
    if max(map(abs, (start, *steps))) >= 2**31:
        return None
    counts: Any = np.indices(array.shape, sparse=True)
    rebuilt = start + sum(step * count for step, count in zip(steps, counts, strict=True))
    return Grid(start, steps) if (array == rebuilt).all() else None
