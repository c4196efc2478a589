"""Rules, their guards, and patches: the only code that changes a graph."""

from engine.rewrite.digest import DIGEST_PREFIX, definition
from engine.rewrite.guard import Waived, need, need_opset, record, status_of, waiving
from engine.rewrite.guard_words import clause_at_fault, operand_values, sentence
from engine.rewrite.interface import with_interface
from engine.rewrite.naming import inherit_names
from engine.rewrite.patch import Alone, Patch, travel
from engine.rewrite.placement import place
from engine.rewrite.plan import Plan, renamed
from engine.rewrite.rule import Attempt, Place, Rule, RuleFault, rule
from engine.rewrite.services import (
    called_function,
    captured,
    compute,
    earlier_duplicate,
    earlier_equal,
    earlier_shape,
    earlier_size,
    growth_limit,
    inline_body,
    inline_call,
    is_random,
    is_standard,
)
from engine.rewrite.standard_functions import defining_function, is_function_op
from engine.rewrite.time_limit import OutOfTime, within
