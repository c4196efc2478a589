"""Which rules are switched on for one model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from engine import Rule
from engine.stepping import Target
from rules.catalogue import RULES, SETS, for_target, select

DEFAULT_RULES = ("default", "user")


@dataclass(frozen=True)
class RuleChoice:
    names: tuple[str, ...] = DEFAULT_RULES  # of sets and of single rules
    off: tuple[str, ...] = ()  # members of those sets that are switched off
    equations: str = ""  # the editor's text
    typed: Sequence[Rule] = field(default=(), compare=False)  # what that text says
    from_files: Sequence[Rule] = field(default=(), compare=False)
    given: tuple[Rule, ...] = ()  # came with the model, as a counterexample's rule does
    target: Target = field(default_factory=Target)

    @property
    def user_rules(self) -> list[Rule]:
        """Of two with one name, the one that the user can still edit counts."""
        by_name = {rule.name: rule for rule in (*self.given, *self.from_files, *self.typed)}
        return list(by_name.values())

    @property
    def known(self) -> dict[str, Rule]:
        return {**RULES, **{rule.name: rule for rule in self.user_rules}}

    @property
    def rules(self) -> list[Rule]:
        """Raises BadInput for a name that is neither a rule nor a set."""
        wanted = for_target(select(self.names, self.user_rules), Target(self.target.forbidden))
        return [rule for rule in wanted if rule.name not in self.off]

    def with_names(self, names: Sequence[str], off: Sequence[str] | None = None) -> RuleChoice:
        off = self.off if off is None else off
        return replace(self, names=tuple(names), off=tuple(n for n in off if n not in names))

    def without(self, name: str) -> RuleChoice:
        return self.with_names([each for each in self.names if each != name], [*self.off, name])

    def with_equations(self, text: str, rules: Sequence[Rule]) -> RuleChoice:
        """They join the set `user`, which is switched on."""
        names = (*self.names, "user") if rules and "user" not in self.names else self.names
        follow = partial(_followed, self.typed, rules)
        target = replace(self.target, approximate=frozenset(follow(self.target.approximate)))
        edited = replace(self, equations=text, typed=rules, target=target)
        return edited.with_names(follow(names), follow(self.off))._without_lost_names()

    def with_files(self, rules: Sequence[Rule]) -> RuleChoice:
        return replace(self, from_files=rules)._without_lost_names()

    def selecting(self, rules: Sequence[Rule]) -> RuleChoice:
        """Just `rules`, with a set's name in place of most of its members."""
        known = self.known.values()
        given = [rule for rule in rules if not any(map(rule.is_same_as, known))]
        choice = replace(self, given=tuple(given))
        implied = for_target([], Target(self.target.forbidden))
        wanted = {rule.name for rule in rules}
        off: list[str] = []
        left, names = dict.fromkeys(rule.name for rule in rules if rule not in implied), []
        for name, members in {**SETS, "user": choice.user_rules}.items():
            chosen = sum(rule.name in left for rule in members)
            if 2 * chosen > len(members) or (name == "user" and not members):
                names.append(name)
                off += [rule.name for rule in members if rule.name not in wanted]
                for rule in members:
                    left.pop(rule.name, None)
        return choice.with_names([*names, *left], off)

    def _without_lost_names(self) -> RuleChoice:
        known = {*SETS, "user", *self.known}
        return self.with_names([name for name in self.names if name in known])


def _followed(old: Sequence[Rule], new: Sequence[Rule], names: Iterable[str]) -> list[str]:
    """An unnamed equation is called after its place. What was chosen for it goes with its text."""
    unnamed = {rule.name: rule.source_text for rule in old if rule.name not in rule.source_text}
    by_text = {rule.source_text: rule.name for rule in new}
    moved = (by_text.get(unnamed[name]) if name in unnamed else name for name in names)
    return [name for name in moved if name]
