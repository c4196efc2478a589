"""Equations: rules with no Python, `name: PATTERN => REPLACEMENT if CONDITION`."""

from engine.equation.equation import Equation, parse_equations
from engine.equation.functions import DTYPES
from engine.equation.text import EquationError
