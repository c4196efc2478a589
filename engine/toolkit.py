"""Further names for the built-in rules. Unlike those of `engine` itself, they may change."""

from engine.limits import MAX_GROWTH_BYTES
from engine.model.op_classes import ELEMENTWISE
from engine.model.tensor import DType, numpy_type
from engine.pattern.parse import nearest
from engine.rewrite.services import (
    called_function,
    captured,
    compute,
    earlier_equal,
    earlier_size,
    earlier_twin,
    growth_limit,
    inline_body,
    inline_call,
    is_random,
    is_standard,
)
from engine.shapes.dims import Size, divide, is_positive, lower_bound, product
from engine.shapes.layout import sliced_indices

__all__ = [
    "ELEMENTWISE",
    "MAX_GROWTH_BYTES",
    "DType",
    "Size",
    "called_function",
    "captured",
    "compute",
    "divide",
    "earlier_equal",
    "earlier_size",
    "earlier_twin",
    "growth_limit",
    "inline_body",
    "inline_call",
    "is_positive",
    "is_random",
    "is_standard",
    "lower_bound",
    "nearest",
    "numpy_type",
    "product",
    "sliced_indices",
]
