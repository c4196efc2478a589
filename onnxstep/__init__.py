"""A debugger for ONNX graph rewrites. These names keep working in every later release."""

from typing import TYPE_CHECKING

import onnxstep.name_clashes  # noqa: F401  # first, since it guards the imports below

# isort: split
import engine
import rules  # noqa: F401  # now, before a change of sys.path can hide it
from engine.lazy import imported_on_use

if TYPE_CHECKING:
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
    from onnxstep.api.diagnosing import Diagnosis, Reduced, diagnose, reduce
    from onnxstep.api.explanation import explain
    from onnxstep.api.optimizing import Incomplete, Result, optimize
    from onnxstep.api.stepper import Stepper
else:
    __getattr__, __dir__ = imported_on_use(
        __name__,
        {
            "engine": sorted({*engine.__all__} - {"Stepper", "load", "optimize", "save"}),
            "onnxstep.api.checking": ["check"],
            "onnxstep.api.comparing": ["Diff", "diff"],
            "onnxstep.api.diagnosing": ["Diagnosis", "Reduced", "diagnose", "reduce"],
            "onnxstep.api.explanation": ["explain"],
            "onnxstep.api.optimizing": ["Incomplete", "Result", "optimize"],
            "onnxstep.api.stepper": ["Stepper"],
        },
    )

__all__ = [
    "Array",
    "BadInput",
    "Diagnosis",
    "Diff",
    "Draft",
    "Incomplete",
    "InputSettings",
    "Reduced",
    "Result",
    "Rule",
    "Shape",
    "Stepper",
    "Value",
    "Verdict",
    "broadcast_shapes",
    "check",
    "diagnose",
    "diff",
    "explain",
    "fits_into",
    "is_float",
    "need",
    "op",
    "optimize",
    "reduce",
    "rule",
    "same",
]
