"""What to tell users about the names of their own rules."""

from collections.abc import Iterable

from engine import Rule
from rules.catalogue import RULES


def hidden_built_ins(user_rules: Iterable[Rule]) -> list[str]:
    """A sentence for each built-in rule that one of these takes the place of."""
    return [
        f'Your rule "{rule.name}" replaces the built-in rule of that name. Rename it to have both.'
        for rule in user_rules
        if RULES.get(rule.name, rule) is not rule
    ]
