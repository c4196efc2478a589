"""The public names of onnxstep's engine. Everything else in this package may change."""

from engine.check.compare import Verdict
from engine.check.input_settings import InputSettings
from engine.errors import BadInput
from engine.model.load import load
from engine.model.save import save
from engine.model.tensor import Array, is_float
from engine.optimizer import optimize
from engine.pattern.value import Value
from engine.rewrite.builder import Draft, op
from engine.rewrite.guard import need
from engine.rewrite.rule import Rule, rule
from engine.shapes.dims import same
from engine.shapes.fact import Shape, broadcast_shapes, fits_into
from engine.stepper import Stepper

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
