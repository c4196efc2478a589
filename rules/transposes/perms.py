"""What the rules on Transposes share."""

from typing import Any

import numpy as np

from engine import Array, op

Perm = tuple[int, ...]


def transposed(x: Any, perm: Any) -> Any:
    return x if list(perm) == sorted(perm) else op.Transpose(x, perm=perm)


def untransposed(constant: Array, perm: Perm) -> Array:
    """What a broadcast constant must be, for an operand that is not yet transposed."""
    if constant.ndim == 0:
        return constant
    aligned = constant.reshape((1,) * (len(perm) - constant.ndim) + constant.shape)
    return aligned.transpose(np.argsort(perm))


def without_axes(perm: Perm, dropped: Any) -> Array:
    """The permutation that is left when these axes of its input are gone."""
    return np.argsort(np.argsort([axis for axis in perm if axis not in dropped]))
