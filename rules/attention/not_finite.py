"""A Where can hide NaN and inf. Attention adds its mask, which cannot."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine import Draft, Shape, Value, fits_into, need, op, same
from engine.model import RESHAPING, DType
from rules.transposes.perms import transposed

_KEEP_ALL_ELEMENTS = RESHAPING | {"Expand", "Tile", "Transpose"}


def without_hidden(
    queries: Any, keys: Any, shape: Shape, dtype: DType, stages: Sequence[tuple[Value, Value]]
) -> tuple[Any, Any]:
    """Queries, and keys of this shape, with 0 for those whose every score a Where replaces.

    `stages` are the scores before and after each mask.
    """
    selecting = [(old, new) for old, new in stages if new != old and new.op_type == "Where"]
    if not selecting:
        return queries, keys
    scores, masked = selecting[0]
    condition, shows = masked.inputs[0], masked.inputs[1] == scores
    need(
        len(selecting) == 1
        and all(same(rows, 1) for rows in condition.shape[-2:-1])
        and masked.rank == len(shape)
        and fits_into(condition.shape[:-2], shape[:-2]),
        "a Where hides a score that is NaN or inf, and Attention can do that only for a key "
        "that one mask hides from every query",
        says="{masked} hides the same keys from every query, so those keys can be set to 0",
    )
    if (rank := condition.rank) < 2:
        by_key: Any = op.Unsqueeze(condition, axes=[-1])
    else:
        by_key = transposed(condition, [*range(rank - 2), rank - 1, rank - 2])
    by_query = (op.ReduceMax if shows else op.ReduceMin)(condition, axes=[-1] if rank else None)
    zero, order = np.zeros((), dtype), 1 if shows else -1
    return op.Where(by_query, *[queries, zero][::order]), op.Where(by_key, *[keys, zero][::order])


def with_nan_guard(result: Draft, v: Value) -> Draft:
    """Weights that a guard turns from NaN into 0 give a result of 0, if the values are finite."""
    while v.op_type in _KEEP_ALL_ELEMENTS:  # read above these, so that they can be fused away
        v = v.look_through()[0]
    zero_or_nan = op.ReduceSum(op.Mul(v, 0), keepdims=0)
    return op.Where(op.IsNaN(result), zero_or_nan, result)
