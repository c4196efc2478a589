"""Indexing that picks elements in their own order. PyTorch writes `mask[rows, columns]` so."""

import numpy as np

from engine import Array, Draft, Value, need, op, rule
from engine.model import Size, product
from rules.helpers import reshape_target
from rules.positions import broadcast_grid, grid_of, long_axes, steps_in

COLUMNS = "positions = Range(*_) | const(_); columns = reshaping(positions, *_) | positions"


def columns_of_each_row(x: Value, positions: Value, index: Value, rank: int) -> Draft:
    """x[:, positions], with axes of size 1 between its two, up to `rank`."""
    need(
        positions.rank == 1
        and index.shape[:rank] == [x.shape[0], *[1] * (rank - 2), positions.size],
        "the rows must lie along the first axis, and the columns along the last",
        says="the rows lie along the first axis of {index.shape}, and the columns along the last",
    )
    picked = op.Gather(x, positions, axis=1)
    return op.Unsqueeze(picked, axes=range(1, rank - 1)) if rank > 2 else picked


def need_along_last_axis(positions: Value, columns: Value) -> None:
    need(
        columns.rank > 0 and columns.shape[-1] == positions.size,
        "the columns must lie along the last axis",
        says="{columns} lies along its last axis",
        routine=True,
    )


def need_own_index(y: Value) -> None:
    need(
        not y.inputs[1].is_shared,
        "there would be no node fewer",
        says="nothing else reads the index",
        routine=True,
    )


def need_every_row(x: Value, rows: Value, index: Value, step: Size) -> None:
    need(x.rank == 2, "only a matrix has rows and columns", says="{x} is a matrix, {x.shape}")
    need(index.rank > 0, "a scalar counts no rows", says="{index} has axes", routine=True)
    grid = broadcast_grid(rows, index.shape)
    need(
        grid and grid.counts(*steps_in(index.shape, [step] + [0] * (index.rank - 1))),
        "the row index must count every row, in order",
        says="{rows} counts every row of {x}, in order",
    )


@rule(
    f"""
    {COLUMNS}
    spread = Expand(columns, _) | columns
    index = Unsqueeze(spread, axes=[-1])
    y = GatherND(x, Concat(rows, index, axis=-1), batch_dims=0)
""",
    bypass=True,
)
def gather_nd_to_gather(
    x: Value, rows: Value, positions: Value, columns: Value, index: Value, y: Value
) -> Draft:
    """Picking the same columns from every row needs no index for the rows."""
    need_own_index(y)
    need_every_row(x, rows, index, step=1)
    need_along_last_axis(positions, columns)
    return columns_of_each_row(x, positions, index, y.rank)


@rule(
    f"""
    {COLUMNS}
    flat = reshaping(x, *_)
    index = Add(columns, rows)
    y = Gather(flat, index, axis=0)
""",
    bypass=True,
)
def unflatten_gather(
    x: Value, flat: Value, rows: Value, positions: Value, columns: Value, index: Value, y: Value
) -> Draft:
    """Picking the same columns from every row needs no flattening."""
    need_own_index(y)
    need_every_row(x, rows, index, step=x.shape[-1] if x.rank else 0)
    need_along_last_axis(positions, columns)
    need(flat.shape[0] == x.size, "x must be flattened", says="{flat} is {x}, flattened")
    grid = grid_of(positions)
    need(
        grid and grid.counts(*steps_in(positions.shape, [1] * positions.rank)),
        "a negative column would lie in the row before",
        says="{positions} counts up from 0",
    )
    picked = columns_of_each_row(x, positions, index, index.rank)
    return op.Unsqueeze(picked, axes=range(index.rank, y.rank)) if y.rank > index.rank else picked


@rule("index = Range(*_) | const(_); y = Gather(x, index, axis=axis)", bypass=True)
def drop_identity_gather(x: Value, index: Value, axis: int, y: Value) -> Value | Draft:
    """Picking every element in order changes at most the shape."""
    need(
        long_axes(index.shape) and index.size == x.shape[axis],
        "it must pick as many elements as there are, and more than one",
        says="it picks as many elements as there are, {index.size}",
        routine=True,
    )
    grid, strides = grid_of(index), [product(index.shape[i + 1 :]) for i in range(index.rank)]
    need(
        grid and grid.counts(*steps_in(index.shape, strides)),
        "the index must count up from 0",
        says="{index} counts up from 0",
    )
    return x if index.rank == 1 else op.Reshape(x, reshape_target(x, y.shape))


@rule("y = GatherND(x, const(index), batch_dims=0)")
def drop_identity_gather_nd(x: Value, index: Array, y: Value) -> Draft:
    """Naming every element in order changes at most the shape."""
    need(
        x.shape.is_static and index.shape[-1] == x.rank and y.size == x.size,
        "it must pick as many single elements as there are",
        says="it picks as many single elements as there are, {x.size}",
    )
    need(
        np.array_equal(index.reshape(-1, x.rank), np.indices(x.shape).reshape(x.rank, -1).T),
        "the index must name them in order",
        says="the index names them in order",
    )
    return op.Reshape(x, reshape_target(x, y.shape))
