"""Every rule by name, and the sets that users can ask for."""

from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType

from engine import BadInput, Rule
from engine.pattern import nearest
from rules import combine, fold, lower, unsound
from rules.fuse import activations, convs, matrices, norms, pads
from rules.simplify import arithmetic, casts, cleanup, conditions, control_flow, pieces, reshapes
from rules.transposes import axes, elementwise, merges, quantized, shared


def _rules_in(*modules: ModuleType) -> list[Rule]:
    found = (each for module in modules for each in vars(module).values())
    return list(dict.fromkeys(each for each in found if isinstance(each, Rule)))


FAMILIES: Mapping[str, Sequence[Rule]] = {
    "simplify": _rules_in(cleanup, control_flow, casts, reshapes, pieces, arithmetic, conditions),
    "fold": _rules_in(fold),
    "fuse": _rules_in(activations, norms, pads, convs, matrices),
    "transposes": _rules_in(merges, elementwise, axes, shared, quantized),
    "lower": _rules_in(lower),
    "combine": _rules_in(combine),
    "unsound": _rules_in(unsound),
}
_BY_NAME_ONLY = {"broadcast_constant"}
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
    chosen: set[str] = set()
    for word in names.split(",") if isinstance(names, str) else names:
        if (name := word.strip()) in sets:
            chosen.update(rule.name for rule in sets[name])
        elif name in known:
            chosen.add(name)
        elif name:
            raise BadInput(f'There is no rule or set "{name}".{nearest(name, [*sets, *known])}')
    return [rule for name, rule in known.items() if name in chosen]
