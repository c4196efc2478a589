"""When what the graph holds counts as what a pattern asks for."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

from engine.model import is_float


def equal(a: Any, b: Any) -> bool:
    """Whether two things that names stand for are provably the same."""
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(equal, a, b))
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return a is b or np.array_equal(a, b)
    return bool(a == b)


def is_literal(found: Any, literal: Any) -> bool:
    if isinstance(found, tuple) and len(found) == 1 and not isinstance(literal, tuple):
        found = found[0]  # exporters write scalars as [v] too
    if isinstance(found, float) and isinstance(literal, float):
        return found in (literal, float(np.float32(literal)))  # attributes are float32
    return equal(found, literal)


def is_number(fill: Any, number: float, exact: bool) -> bool:
    """Exactly means as near as the type can come, though a tiny number is never 0."""
    if not is_float(fill.dtype):
        return bool(fill.item() == number)
    if not exact:
        slack = max(float(ml_dtypes.finfo(fill.dtype).eps), 1e-6)
        return abs(float(fill) - number) <= slack * abs(number)
    nearest = np.array(number).astype(fill.dtype)
    return bool(fill == nearest) and (nearest != 0 or number == 0)
