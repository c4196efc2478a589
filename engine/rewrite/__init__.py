"""Rules, their guards, and patches: the only code that changes a graph."""

from engine.rewrite.attempt import Attempt, Place, RuleFault
from engine.rewrite.guard import guards_overruled, need, preferences_ignored, record, status_of
from engine.rewrite.guard_words import clause_at_fault, operand_values, sentence
from engine.rewrite.naming import inherit_names
from engine.rewrite.patch import Patch, travel
from engine.rewrite.placement import place
from engine.rewrite.plan import Plan, renamed
from engine.rewrite.rule import Rule, rule
from engine.rewrite.services import (
    called_function,
    captured,
    compute,
    earlier_equal,
    earlier_shape,
    earlier_size,
    earlier_twin,
    growth_limit,
    inline_body,
    inline_call,
    is_random,
    is_standard,
)
from engine.rewrite.standard_functions import defining_function, is_function_op

__all__ = [
    "Attempt",
    "Patch",
    "Place",
    "Plan",
    "Rule",
    "RuleFault",
    "called_function",
    "captured",
    "clause_at_fault",
    "compute",
    "defining_function",
    "earlier_equal",
    "earlier_shape",
    "earlier_size",
    "earlier_twin",
    "growth_limit",
    "guards_overruled",
    "inherit_names",
    "inline_body",
    "inline_call",
    "is_function_op",
    "is_random",
    "is_standard",
    "need",
    "operand_values",
    "place",
    "preferences_ignored",
    "record",
    "renamed",
    "rule",
    "sentence",
    "status_of",
    "travel",
]
