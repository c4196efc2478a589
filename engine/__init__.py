"""The public names of onnxstep's engine. Everything else in this package may change."""

from engine.check import InputSettings, Verdict
from engine.errors import BadInput
from engine.files import load, save
from engine.model import Array, Shape, broadcast_shapes, fits_into, is_float, same
from engine.pattern import Draft, Value, op
from engine.rewrite import Rule, need, rule
from engine.stepping import Stepper, optimize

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
