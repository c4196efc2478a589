"""The pattern language and its matcher, and the values and drafts that a rule works with."""

from engine.pattern import tree
from engine.pattern.budget import MAX_WORK, Budget
from engine.pattern.builder import Call, Draft, Splice, op, splice
from engine.pattern.checks import Check, Status
from engine.pattern.evaluator import (
    ARITHMETIC,
    ARRAY_ATTRIBUTES,
    VALUE_ATTRIBUTES,
    Evaluator,
    any_of,
    everywhere,
)
from engine.pattern.matcher import Matcher
from engine.pattern.outline import Outline, may_fit, outline
from engine.pattern.parse import (
    PatternError,
    error_at,
    nearest,
    parse_pattern,
    parse_syntax,
    standard_ops,
)
from engine.pattern.search import search
from engine.pattern.source import Line, Source
from engine.pattern.state import State
from engine.pattern.tree import Part, Pattern
from engine.pattern.value import Site, Value, show
from engine.pattern.wording import plainly
