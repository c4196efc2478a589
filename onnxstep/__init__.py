"""A debugger for ONNX graph rewrites. These names keep working in every later release."""

import onnxstep.name_clashes  # noqa: F401  # first, since it guards the imports below

# isort: split
from engine import (
    Array,
    BadInput,
    Draft,
    InputSettings,
    Rule,
    Shape,
    Value,
    Verdict,
    broadcast_shapes,
    fits_into,
    is_float,
    need,
    op,
    rule,
    same,
)
from onnxstep.api.checking import check
from onnxstep.api.comparing import Diff, diff
from onnxstep.api.explanation import explain
from onnxstep.api.optimizing import Incomplete, Result, optimize
from onnxstep.api.stepper import Stepper

__all__ = [
    "Array",
    "BadInput",
    "Diff",
    "Draft",
    "Incomplete",
    "InputSettings",
    "Result",
    "Rule",
    "Shape",
    "Stepper",
    "Value",
    "Verdict",
    "broadcast_shapes",
    "check",
    "diff",
    "explain",
    "fits_into",
    "is_float",
    "need",
    "op",
    "optimize",
    "rule",
    "same",
]
