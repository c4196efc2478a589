"""Inputs, activations, comparison and verdicts."""

from engine.check import edge_values
from engine.check.activations import Unavailable
from engine.check.approximation import accepted
from engine.check.baseline import Baseline, whole_model
from engine.check.checker import Checker
from engine.check.compare import (
    TOLERANCES,
    Difference,
    Outcome,
    Verdict,
    compare,
    scale_of,
    unchecked,
)
from engine.check.coverage import beside_steps
from engine.check.dim_algebra import formula_in_name
from engine.check.dim_relations import Relations
from engine.check.input_files import read_file
from engine.check.input_guesses import Guesser, InputSet
from engine.check.input_settings import (
    InputSettings,
    fixed_dims,
    free_dims,
    parse_shape,
    within_pins,
)
from engine.check.lossy import compare_within, judge_within, relative_error
from engine.check.probes import Cases
from engine.check.remote import RemoteChecker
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
    "Relations",
    "RemoteChecker",
    "Unavailable",
    "Verdict",
    "accepted",
    "beside_steps",
    "compare",
    "compare_within",
    "edge_values",
    "fixed_dims",
    "formula_in_name",
    "free_dims",
    "judge_within",
    "parse_shape",
    "read_file",
    "relative_error",
    "scale_of",
    "sides",
    "unchecked",
    "whole_model",
    "within_pins",
]
