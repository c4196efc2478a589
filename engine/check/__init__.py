"""Inputs, activations, comparison and verdicts."""

from engine.check.activations import Unavailable
from engine.check.baseline import Baseline, whole_model
from engine.check.checker import Cases, Checker
from engine.check.compare import (
    TOLERANCES,
    Difference,
    Outcome,
    Verdict,
    compare,
    scale_of,
    unchecked,
)
from engine.check.conversion import convert_and_check
from engine.check.input_guesses import Guesser, InputSet
from engine.check.input_settings import InputSettings, fixed_dims, free_dims, parse_shape, read_npz
from engine.check.probes import probes
from engine.check.sides import sides

__all__ = [
    "TOLERANCES",
    "Baseline",
    "Cases",
    "Checker",
    "Difference",
    "Guesser",
    "InputSet",
    "InputSettings",
    "Outcome",
    "Unavailable",
    "Verdict",
    "compare",
    "convert_and_check",
    "fixed_dims",
    "free_dims",
    "parse_shape",
    "probes",
    "read_npz",
    "scale_of",
    "sides",
    "unchecked",
    "whole_model",
]
