"""The numbers that instances hold and are fed."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from engine.check import edge_values as edges
from engine.counterexample.instance import Instance
from engine.model import Array, DType, is_float

LARGE, INFINITE, WHOLE_RANGE = "large values", "infinities", "the type's whole range"
EDGE_NUMBERS = (2, 1, 0, -1, 0.5, 3, -2, -0.25, 6, 1e-10, 1e-5, 100, -1e-10, 0, 1)
STYLES = edges.ORDINARY | {LARGE: edges.LARGE}


def drawn(
    numbers: Sequence[float],
    shape: Sequence[int],
    dtype: DType,
    seed: str,
    first: int | None = None,
) -> Array:
    """An array of these numbers, or of their nearest that `dtype` holds.

    `first` says which to start with, so that even a scalar meets each kind of edge.
    """
    random = np.random.default_rng(zlib.crc32(seed.encode()))
    palette = edges.in_type(numbers, dtype)
    array = random.choice(palette, math.prod(shape)).reshape(shape)
    if first is not None:
        array.flat[:1] = palette[first % len(palette)]
    return array


_drawn_once = lru_cache(maxsize=1024)(drawn)  # most instances have the same few shapes


def input_sets(
    instance: Instance, op_types: set[str], nearby: Sequence[float]
) -> Iterator[tuple[str, dict[str, Array]]]:
    """Edge values for the instance's inputs, the easiest to read first."""
    styles = dict(STYLES)
    if nearby:
        styles["the rule's own numbers"] = nearby
    if op_types <= edges.NEVER_OVERFLOW:
        styles["huge values"] = (*edges.HUGE, 1e-30)
    if op_types <= edges.KEEP_NAN:
        styles[INFINITE] = edges.INFINITIES
    free = {name: array for name, array in instance.inputs.items() if name not in instance.pinned}
    for label, numbers in styles.items():
        arrays = {
            name: _drawn_once(tuple(numbers), array.shape, array.dtype, f"{label} {name}", index)
            for index, (name, array) in enumerate(free.items())
            if is_float(array.dtype) or label != INFINITE
        }
        yield label, instance.inputs | arrays
        if not free:
            return
    integers = {name: array for name, array in free.items() if array.dtype.kind in "iu"}
    with_least = edges.DIVIDING.isdisjoint(op_types)
    for turn in range(3 * bool(integers)):
        arrays = {
            name: _drawn_once(
                edges.integer_ends(a.dtype, with_least), a.shape, a.dtype, f"{turn} {name}", turn
            )
            for name, a in integers.items()
        }
        yield WHOLE_RANGE + f" ({turn + 1})" * bool(turn), instance.inputs | arrays
    for label in ("both signs", "fractions"):
        equal = {name: drawn(STYLES[label], a.shape, a.dtype, "") for name, a in free.items()}
        yield f"equal operands, {label}", instance.inputs | equal
