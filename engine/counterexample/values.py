"""The numbers that instances hold."""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence

import numpy as np

from engine.check import edge_values as edges
from engine.model import Array, DType

EDGE_NUMBERS = (2, 1, 0, -1, 0.5, 3, -2, -0.25, 6, 1e-10, 1e-5, 100, -1e-10, 0, 1)
STYLES = edges.ORDINARY | {"large values": edges.LARGE}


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
