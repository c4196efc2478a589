"""Which of the search's instances are put to the solver."""

from __future__ import annotations

import ast
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest

from engine.counterexample import Instance
from engine.equation import DTYPES, Equation
from engine.model import ELEMENTWISE, numpy_type, versions
from engine.pattern import tree
from engine.rewrite import Rule

SHAPES = 40
_SMALL, _LARGEST = 300, 5_000  # elements in an instance's inputs and constants
_FEWEST = 3
_BY_ELEMENT = (ELEMENTWISE | {"Where"}) - {"Clip"}  # whose limits a pattern may leave unsaid
_FLOAT8_SETTINGS = {"saturate", "round_mode"}


def types_of(instance: Instance) -> tuple[str, ...]:
    """Of the inputs that become symbols."""
    return tuple(a.dtype.name for n, a in instance.inputs.items() if n not in instance.pinned)


def shapes_of(instance: Instance) -> tuple[tuple[int, ...], ...]:
    constants = (tuple(each.dims) for each in instance.model.graph.initializer)
    return (*(each.shape for each in instance.inputs.values()), *constants)


def has_weights(instance: Instance) -> bool:
    """Constants, other than int64 ones that only say a shape or an axis."""
    types = {numpy_type(each.data_type).name for each in instance.model.graph.initializer}
    return bool(types if "int64" in types_of(instance) else types - {"int64"})


def _size(instance: Instance) -> int:
    return sum(map(math.prod, shapes_of(instance)))


def _usable(instances: Sequence[Instance]) -> list[Instance]:
    known = DTYPES.keys() - {"bfloat16"}
    return [each for each in instances if types_of(each) and known.issuperset(types_of(each))]


def varied(instances: Sequence[Instance]) -> list[Instance]:
    """Small ones, on up to SHAPES shapes. Each kind of graph and each type takes its turn."""
    usable = _usable(instances)
    small = [each for each in usable if _size(each) <= _SMALL]
    if len(small) < _FEWEST:
        small = [each for each in sorted(usable, key=_size)[:_FEWEST] if _size(each) <= _LARGEST]
    kinds = defaultdict(list)
    for each in small:
        ops = frozenset(node.op_type for node in each.model.graph.node)
        kinds[ops, frozenset(types_of(each))].append(each)
    chosen: list[Instance] = []
    shapes: set[object] = set()
    for each in filter(None, chain(*zip_longest(*kinds.values()))):
        if len(shapes) < SHAPES and (len(chosen) < len(kinds) or shapes_of(each) not in shapes):
            chosen.append(each)
            shapes.add(shapes_of(each))
    return chosen


def one_of_each_type(rule: Rule, instances: Sequence[Instance]) -> list[Instance]:
    """For an elementwise equation, the smallest instances in which every operand is a symbol.

    Each element of the result is then the same formula, whatever the shapes. Else there are none.
    """
    if not _is_elementwise(rule):
        return []
    wildcards = (part for part in rule.pattern.parts() if isinstance(part, tree.Wildcard))
    operands = len({id(part) if part.name in ("", "_") else part.name for part in wildcards})
    smallest: dict[tuple[str, ...], Instance] = {}
    for each in sorted(
        _usable(instances), key=lambda each: (len(each.model.graph.node), _size(each))
    ):
        if len(types_of(each)) == operands and all(a.size for a in each.inputs.values()):
            smallest.setdefault(types_of(each), each)
    return list(smallest.values())


def _is_elementwise(rule: Rule) -> bool:
    """Whether both sides are fixed formulas: no shape, weight or setting can change them."""
    if not isinstance(rule, Equation):
        return False
    return all(map(_is_fixed, rule.pattern.parts())) and _is_formula(rule.replacement)


def _is_fixed(part: tree.Part) -> bool:
    match part:
        case tree.Full(_, number):
            return number is not None and part.exact
        case tree.Op() if len(part.kinds) == 1 and part.kinds <= _BY_ELEMENT:
            (kind,) = part.kinds
            stated = {name for name, each in part.keywords.items() if each.literal is not None}
            return versions(kind)[-1].attribute_types.keys() <= stated | _FLOAT8_SETTINGS
    return isinstance(part, tree.Wildcard | tree.Named)


def _is_formula(expression: ast.expr) -> bool:
    match expression:
        case ast.Call(ast.Name(name), operands, keywords) if name in {*_BY_ELEMENT, "Clip", "full"}:
            return all(map(_is_formula, [*operands, *(each.value for each in keywords)]))
        case ast.UnaryOp(_, operand):
            return _is_formula(operand)
        case ast.BinOp(left, _, right):
            return _is_formula(left) and _is_formula(right)
    return isinstance(expression, ast.Name | ast.Constant)
