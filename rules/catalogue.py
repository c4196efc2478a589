"""Every rule by name, and the sets that users can ask for."""

from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType

from engine import BadInput, Rule
from engine.pattern import nearest, standard_ops
from engine.stepping import Target
from rules import combine, fold, unsound
from rules.attention import core, neighbours, rotary
from rules.fuse import activations, convs, matrices, norms, pads
from rules.lower import activations as lower_activations
from rules.lower import attention as lower_attention
from rules.lower import functions, layout, linear
from rules.lower import norms as lower_norms
from rules.simplify import (
    arithmetic,
    casts,
    cleanup,
    conditions,
    control_flow,
    indexing,
    pieces,
    reshapes,
)
from rules.speed import apart, blocked_layout, few_queries, rows
from rules.transposes import axes, elementwise, merges, quantized, shared


def _rules_in(*modules: ModuleType) -> list[Rule]:
    found = (each for module in modules for each in vars(module).values())
    return list(dict.fromkeys(each for each in found if isinstance(each, Rule)))


FAMILIES: Mapping[str, Sequence[Rule]] = {
    "simplify": _rules_in(
        cleanup, control_flow, casts, reshapes, pieces, arithmetic, conditions, indexing
    ),
    "fold": _rules_in(fold),
    "fuse": _rules_in(activations, norms, pads, convs, matrices, core, neighbours, rotary),
    "transposes": _rules_in(merges, elementwise, axes, shared, quantized),
    "lower": _rules_in(linear, lower_norms, lower_activations, lower_attention, layout, functions),
    "combine": _rules_in(combine),
    "speed": _rules_in(rows, few_queries, blocked_layout, apart),
    "unsound": _rules_in(unsound),
}
_BY_NAME_ONLY = {"broadcast_constant", "lower_clip", "lower_function", "lower_gemm", "lower_split"}
# These lower no whole op. While one is on, the rules that undo it are on only if they are named.
_UNDONE_BY = {
    "lower_bias": {"fuse_shift_into_conv", "fuse_shift_into_gemm", "fuse_matmul_add"},
    "broadcast_constant": {"scalarize_fill"},
}
# At one node, rules are tried in this order. These come first, as they leave the least behind.
_FIRST = [
    "drop_dead",
    "drop_identity",
    "fold_constants",
    "fold_shape",
    "merge_duplicates",
    "merge_equal_sizes",
]

_LISTED = {rule.name: rule for family in FAMILIES.values() for rule in family}
RULES: Mapping[str, Rule] = {name: _LISTED[name] for name in _FIRST} | _LISTED

SETS: Mapping[str, Sequence[Rule]] = {
    "default": [r for name in ("simplify", "fold", "fuse", "transposes") for r in FAMILIES[name]],
    **{name: [r for r in rules if r.name not in _BY_NAME_ONLY] for name, rules in FAMILIES.items()},
}


def family_of(rule: Rule) -> str:
    return next((name for name, rules in FAMILIES.items() if rule in rules), "user")


def select(names: str | Iterable[str], user_rules: Sequence[Rule] = ()) -> list[Rule]:
    """The rules that rule names and set names stand for, as in "default,lower_bias".

    `user_rules` form the set `user`. They are tried first, and hide built-in rules of their name.
    """
    user = {rule.name: rule for rule in user_rules}
    known = user | {name: rule for name, rule in RULES.items() if name not in user}
    sets = {**SETS, "user": user_rules}
    in_sets: set[str] = set()
    named: set[str] = set()
    for word in names.split(",") if isinstance(names, str) else names:
        if (name := word.strip()) in sets:
            in_sets.update(rule.name for rule in sets[name])
        elif name in known:
            named.add(name)
        elif name:
            raise BadInput(f'There is no rule or set "{name}".{nearest(name, [*sets, *known])}')
    undoing = (_UNDONE_BY.get(name, ()) for name in in_sets | named)
    chosen = in_sets.difference(*undoing) | named
    return [rule for name, rule in known.items() if name in chosen]


def for_target(rules: Sequence[Rule], target: Target) -> list[Rule]:
    """`rules`, and the lowerings of the forbidden ops. Raises BadInput for an unknown name."""
    names, ops = [rule.name for rule in rules], standard_ops()
    for name in sorted(target.approximate.difference(names)):
        raise BadInput(f'The approximate rule "{name}" is not switched on.{nearest(name, names)}')
    for name in sorted(target.forbidden):
        if name not in ops and "." not in name:  # an op of another domain is written domain.Op
            raise BadInput(f'ONNX has no op "{name}".{nearest(name, ops)}')
    lowerings = [
        rule
        for rule in FAMILIES["lower"]
        if rule.lowering and target.forbidden & (rule.lowered_ops or target.forbidden)
    ]
    return [*rules, *(rule for rule in lowerings if rule.name not in names)]
