"""The public names of onnxstep's engine. Everything else in this package may change."""

from typing import TYPE_CHECKING

from engine.lazy import imported_on_use

if TYPE_CHECKING:
    from engine.check import InputSettings, Verdict
    from engine.errors import BadInput
    from engine.files.load import load
    from engine.files.save import save
    from engine.model import Array, Shape, broadcast_shapes, fits_into, is_float, same
    from engine.pattern import Draft, Value, op
    from engine.rewrite import need
    from engine.rewrite.rule import Rule, rule
    from engine.stepping import Stepper, optimize
else:
    __getattr__, __dir__ = imported_on_use(
        __name__,
        {
            "engine.check": ["InputSettings", "Verdict"],
            "engine.errors": ["BadInput"],
            "engine.files": ["load", "save"],
            "engine.model": ["Array", "Shape", "broadcast_shapes", "fits_into", "is_float", "same"],
            "engine.pattern": ["Draft", "Value", "op"],
            "engine.rewrite": ["Rule", "need", "rule"],
            "engine.stepping": ["Stepper", "optimize"],
        },
    )

__all__ = [
    "Array",
    "BadInput",
    "Draft",
    "InputSettings",
    "Rule",
    "Shape",
    "Stepper",
    "Value",
    "Verdict",
    "broadcast_shapes",
    "fits_into",
    "is_float",
    "load",
    "need",
    "op",
    "optimize",
    "rule",
    "same",
    "save",
]
