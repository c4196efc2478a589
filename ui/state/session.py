"""All that one browser tab has open. Change it through its methods, and the page follows."""

from __future__ import annotations

import copy
from collections.abc import Sequence

from engine import BadInput, InputSettings, Rule, Stepper
from engine.model import Graph
from engine.stepping import Step
from rules.catalogue import RULES, SETS, select
from ui.state.running import Notice, trouble
from ui.state.source import Source
from ui.state.stepping import Stepping

DEFAULT_RULES = ("default", "user")


class Session(Stepping):
    """Pages, panels and sidebar sections get one. It has no model until `open` is called."""

    source: Source

    def __init__(self) -> None:
        super().__init__()
        self.file_rules: list[Rule] = []
        self.equations = ""  # the editor's text
        self.equation_rules: list[Rule] = []
        self.given_rules: list[Rule] = []  # came with the model, as a counterexample's rule does
        self.rule_names: Sequence[str] = DEFAULT_RULES  # of sets and of single rules
        self.rules_off: Sequence[str] = ()  # members of those sets that are left out
        self.parked: Session | None = None  # the work that this took the place of, and so on
        self.wants_stepper_page = False
        self.unfolded: dict[str, bool] = {}  # by section of the sidebar
        self.panel: str | None = None  # the open one
        self.wanted_panel: str | None = None
        self._shows_example = False  # whose rules are not the user's choice
        self._side_sessions: dict[str, Session] = {}

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def user_rules(self) -> list[Rule]:
        return [*self.file_rules, *self.equation_rules, *self.given_rules]

    @property
    def known_rules(self) -> dict[str, Rule]:
        return {**RULES, **{rule.name: rule for rule in self.user_rules}}

    def side(self, name: str) -> Session:
        """A session of its own for a page, so that a lesson leaves the user's model alone."""
        return self._side_sessions.setdefault(name, Session())

    def open(
        self,
        graph: Graph,
        source: Source | str,
        rules: Sequence[Rule] | None = None,
        inputs: InputSettings | None = None,
    ) -> None:
        """Start on `graph` with the user's choice of rules or, as `adopt` does, with `rules`."""
        if rules is not None:
            self.adopt(Stepper(graph, rules, inputs), source)
            return
        stepper = Stepper(graph, [], inputs)
        earlier = self._own_work()
        if earlier and self._shows_example:
            self.rule_names, self.rules_off = earlier.rule_names, earlier.rules_off
        self._switch(stepper, source)
        # A look at a sample must not cost the user an upload and its history.
        while earlier and earlier.source.sample:
            earlier = earlier.parked
        self.parked = earlier if self.source.sample else None
        self.given_rules = []
        self.set_rules()

    def open_source(self, source: Source, inputs: InputSettings | None = None) -> bool:
        """If it cannot be opened, `notice` says why, and all stays as it was."""
        try:
            self.open(source.load(inputs), source, inputs=inputs)
        except BadInput as error:
            self.notice = trouble(error)
            return False
        return True

    def reopen(self, source: Source) -> None:
        """Open the same model in another form. The history so far is parked, if there is one."""
        before = copy.copy(self)
        if self.open_source(source, self.stepper.inputs):
            self.given_rules, self.parked = before.given_rules, before._with_history()
            self.set_rules(before.rule_names, before.rules_off)

    def replace_history(self, stepper: Stepper, source: Source) -> None:
        """Show another history of the same model. The one so far is parked, if there is one."""
        self.parked = copy.copy(self)._with_history()
        self.adopt(stepper, source, park=False)

    def adopt(self, stepper: Stepper, source: Source | str, park: bool = True) -> None:
        """Show a ready stepper with its rules and history. With `park`, the user can come back."""
        if park:
            self.parked = self._own_work()
        self._switch(stepper, source)
        self.given_rules, self._shows_example = [], park
        known = self.known_rules.values()
        self.given_rules = [rule for rule in stepper.rules if rule not in known]
        self.rule_names, self.rules_off = short_names(stepper.rules, self.user_rules), ()

    def unpark(self) -> None:
        assert self.parked
        parked, self.parked = self.parked, self.parked.parked
        self._switch(parked.stepper, parked.source)
        self.breakpoints, self.picked, self._kept = parked.breakpoints, parked.picked, parked._kept
        self.rule_names, self.rules_off = parked.rule_names, parked.rules_off
        self.given_rules = parked.given_rules
        self.set_rules()

    def close(self) -> None:
        """Let go of everything, whoever may still refer to this session."""
        for session in (*self._side_sessions.values(), self):
            session._put_away()
            session.__dict__ = vars(Session())

    def show_stepper(self) -> None:
        """Go to the stepper page, once the present page has been rendered."""
        self.wants_stepper_page = True
        self.changed()

    def show_panel(self, title: str) -> None:
        self.wanted_panel = title
        self.changed()

    def set_rules(
        self, names: Sequence[str] | None = None, off: Sequence[str] | None = None
    ) -> None:
        """Choose rules and sets by name. Without `names`, take up a change of the user's rules."""
        if names is None:
            known = {*SETS, "user", *self.known_rules}
            names = [name for name in self.rule_names if name in known]
        off = [name for name in (self.rules_off if off is None else off) if name not in names]
        rules = [rule for rule in select(names, self.user_rules) if rule.name not in off]
        with self._moving() as stepper:
            stepper.set_rules(rules)
            self.rule_names, self.rules_off = tuple(names), tuple(off)
            self.changed()
            ahead = stepper.current.ahead
            if ahead and ahead not in self.picked and not _is_first_match(stepper, ahead):
                stepper.current.ahead = None  # it stays as a branch; Next takes the new choice

    def reload_rules(self, file_rules: list[Rule]) -> None:
        self.file_rules = file_rules
        with self.hold() as stepper:
            stepper.agenda.left_out -= self.keep("skipped", set)
        self.set_rules()
        self.notice = Notice("info", "The rule files were loaded again.")

    def set_equations(self, text: str, rules: Sequence[Rule]) -> None:
        """They join the set `user`, which is switched on."""
        self.equations, self.equation_rules = text, list(rules)
        if rules and "user" not in self.rule_names:
            self.rule_names = (*self.rule_names, "user")
        self.set_rules()

    def _own_work(self) -> Session | None:
        if self._shows_example or not self.is_open:
            return self.parked
        return copy.copy(self)

    def _with_history(self) -> Session | None:
        return self if len(self.stepper.steps) > 1 else self.parked

    def _switch(self, stepper: Stepper, source: Source | str) -> None:
        self.source = Source(source) if isinstance(source, str) else source
        self._shows_example = False
        self._step_through(stepper)


def _is_first_match(stepper: Stepper, step: Step) -> bool:
    first, taken = stepper.agenda.first(), step.attempt
    return bool(first and taken and first.rule is taken.rule and first.place == taken.place)


def short_names(rules: Sequence[Rule], user_rules: Sequence[Rule]) -> tuple[str, ...]:
    """Names that select `rules`, with a set's name in place of all its members."""
    left, names = dict.fromkeys(rule.name for rule in rules), []
    for name, members in {**SETS, "user": user_rules}.items():
        if all(rule.name in left for rule in members) and (members or name == "user"):
            names.append(name)
            for rule in members:
                left.pop(rule.name, None)
    return (*names, *left)
