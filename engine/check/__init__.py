"""Inputs become cases, cases become evidence, and one judge gives the verdict."""

from engine.check.baseline import Baseline
from engine.check.case import Case, CaseKind
from engine.check.cases import edge_values
from engine.check.cases.activations import Activations, Unavailable
from engine.check.cases.operands import Operands
from engine.check.cases.sides import holds_sizes, sides
from engine.check.cases.value_probes import slots_of, value_probes
from engine.check.checker import Checker
from engine.check.inputs.dim_algebra import formula_in_name
from engine.check.inputs.dim_relations import Relations
from engine.check.inputs.files import read_file, read_inputs
from engine.check.inputs.guesses import Guesser
from engine.check.inputs.settings import (
    InputSettings,
    fixed_dims,
    free_dims,
    parse_shape,
    within_pins,
)
from engine.check.judging.compare import TOLERANCES, compare
from engine.check.judging.coverage import beside_steps
from engine.check.judging.evidence import Evidence, Row, gather
from engine.check.judging.judge import judge
from engine.check.judging.loss import relative_error
from engine.check.judging.parts import lost_part
from engine.check.judging.policy import APPROXIMATION, Policy, format_of, is_quantizing
from engine.check.judging.verdict import (
    Allowance,
    Difference,
    Outcome,
    Strictness,
    Verdict,
    unchecked,
)
from engine.check.worker.client import RemoteChecker
