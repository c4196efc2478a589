"""Find the onnxscript rules among a file's names, and name them."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from onnxscript.rewriter import RewriteRule, RewriteRuleSet

from engine.onnxscript_bridge.rule import OnnxscriptRule
from engine.rewrite import Rule


def onnxscript_rules(names: Mapping[str, Any]) -> list[Rule]:
    """Rules, rule sets and lists of them. The commuted forms of a rule count as one rule."""
    forms: dict[object, dict[RewriteRule, None]] = {}
    holders: dict[object, str] = {}
    for name, thing in names.items():
        for each in _rules_in(thing):
            forms.setdefault(_family(each), {})[each] = None
            holders.setdefault(_family(each), name)
    rules: dict[str, Rule] = {}
    for family, members in forms.items():
        wish = name = re.sub(r"\W", "_", _name(next(iter(members)), names) or holders[family])
        number = 1
        while name in rules:
            number += 1
            name = f"{wish}_{number}"
        rules[name] = OnnxscriptRule(name, list(members), names["__file__"], holders[family])
    return list(rules.values())


def _rules_in(thing: object, depth: int = 3) -> Iterator[RewriteRule]:
    if isinstance(thing, RewriteRule):
        yield thing
    elif isinstance(thing, RewriteRuleSet | list | tuple) and depth:
        for each in thing:
            yield from _rules_in(each, depth - 1)


def _family(rule: RewriteRule) -> object:
    """`commute` copies a rule with all but the order of the operands."""
    ops = sorted(node.op_type for node in rule._target_pattern)
    return rule._replacement_pattern, rule._condition_function, *ops


def _name(rule: RewriteRule, names: Mapping[str, Any]) -> str | None:
    """The variable that holds the rule, in the user's file or where it is defined."""
    home = sys.modules.get(getattr(rule._replacement_pattern._function, "__module__", ""))
    for scope in (names, vars(home) if home else {}):
        for name, thing in scope.items():
            if isinstance(thing, RewriteRule) and _family(thing) == _family(rule):
                return (rule.name or name) if re.fullmatch(r"_?rule_?\d*", name) else name
    return rule.name
