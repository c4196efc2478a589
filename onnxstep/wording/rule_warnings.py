"""What to tell users about rules of their own that load, and may not do what they expect."""

from collections.abc import Iterable, Iterator

from engine import Rule
from engine.equation import Equation
from rules.catalogue import RULES


def rule_warnings(user_rules: Iterable[Rule]) -> Iterator[str]:
    for rule in user_rules:
        named = f'Your rule "{rule.name}"'
        if RULES.get(rule.name, rule) is not rule:
            yield f"{named} replaces the built-in rule of that name. Rename it to have both."
        if isinstance(rule, Equation) and rule.slip:
            yield f"{named} may not mean what it seems to: {rule.slip}."
