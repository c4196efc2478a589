"""All that one browser tab has open. Change it through its methods, and the page follows."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from engine import BadInput, InputSettings, Rule, Stepper
from engine.history import Step
from engine.model.graph import Graph
from engine.pattern.attempt import Attempt
from engine.run import Breakpoints
from rules.catalogue import RULES, SETS, select
from ui.background import Background
from ui.running import Notice, Run
from ui.source import Source

T = TypeVar("T")

DEFAULT_RULES = ("default", "user")


class Session:
    """Pages, panels and sidebar sections get one. It has no model until `open` is called."""

    stepper: Stepper
    source: Source
    background: Background

    def __init__(self) -> None:
        self.file_rules: list[Rule] = []
        self.equations = ""  # the editor's text
        self.equation_rules: list[Rule] = []
        self.given_rules: list[Rule] = []  # came with the model, as a counterexample's rule does
        self.rule_names: Sequence[str] = DEFAULT_RULES  # of sets and of single rules
        self.breakpoints = Breakpoints()
        self.selected_node: int | None = None
        self.run: Run | None = None  # the last one
        self.notice: Notice | None = None
        self.picked: set[Step] = set()  # steps that were not the first open match
        self.parked: Session | None = None  # the user's own work, while an example is open
        self.wants_stepper_page = False
        self.revision = 0
        self.drawn: Hashable = None  # the `state` that the whole page last showed
        self._running = False
        self._kept: dict[Hashable, Any] = {}
        self._side_sessions: dict[str, Session] = {}

    @property
    def is_open(self) -> bool:
        return hasattr(self, "stepper")

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def user_rules(self) -> list[Rule]:
        return [*self.file_rules, *self.equation_rules, *self.given_rules]

    @property
    def state(self) -> Hashable:
        """Changes whenever the page has to."""
        if not self.is_open:
            return self.revision
        place = None if self.running else self.stepper.current.id
        return self.revision, place, self.selected_node

    def changed(self) -> None:
        """Have the page drawn again, after a change that `state` does not see."""
        self.revision += 1

    @contextmanager
    def hold(self) -> Iterator[Stepper]:
        """Lock the stepper. Panels and sidebar sections are rendered with this held."""
        with self.background.hold():
            yield self.stepper

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        """A value that is made once, and dropped when another model is opened."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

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
        names = DEFAULT_RULES if self.is_open and self.source.has_own_rules else self.rule_names
        stepper = Stepper(graph, select(names, [*self.file_rules, *self.equation_rules]), inputs)
        self._switch(stepper, Source(source) if isinstance(source, str) else source)
        self.rule_names, self.given_rules, self.parked = names, [], None

    def adopt(self, stepper: Stepper, source: Source | str, park: bool = True) -> None:
        """Show a ready stepper with its rules and history. With `park`, the user can come back."""
        source = Source(source) if isinstance(source, str) else source
        if park and self.is_open and self.parked is None:
            self.parked = copy.copy(self)
        self._switch(stepper, source.with_own_rules() if park else source)
        self.given_rules = []
        known = select(RULES, self.user_rules) + self.user_rules
        self.given_rules = [rule for rule in stepper.rules if rule not in known]
        self.rule_names = short_names(stepper.rules, self.user_rules)

    def unpark(self) -> None:
        assert self.parked
        parked, self.parked = self.parked, None
        self._switch(parked.stepper, parked.source)
        self.breakpoints, self.picked, self._kept = parked.breakpoints, parked.picked, parked._kept
        self.rule_names, self.given_rules = parked.rule_names, parked.given_rules
        self.set_rules()

    def show_stepper(self) -> None:
        """Go to the stepper page, once the present page has been rendered."""
        self.wants_stepper_page = True
        self.changed()

    def set_rules(self, names: Sequence[str] | None = None) -> None:
        """Choose rules and sets by name. Without `names`, take up a change of the user's rules."""
        if names is None:
            known = {*SETS, *RULES, "user", *(rule.name for rule in self.user_rules)}
            names = [name for name in self.rule_names if name in known]
        rules = select(names, self.user_rules)
        with self._moving() as stepper:
            stepper.set_rules(rules)
            self.rule_names = tuple(names)
            self.changed()

    def set_equations(self, text: str, rules: Sequence[Rule]) -> None:
        """They join the set `user`, which is switched on."""
        self.equations, self.equation_rules = text, list(rules)
        if rules and "user" not in self.rule_names:
            self.rule_names = (*self.rule_names, "user")
        self.set_rules()

    def set_inputs(self, inputs: InputSettings) -> None:
        """Raises BadInput if they do not fit the model."""
        self.stop_run()
        with self.hold() as stepper:
            stepper.set_inputs(inputs)
        self.notice = None
        self.changed()

    def goto(self, step: Step) -> None:
        with self._moving() as stepper:
            stepper.goto(step)

    def apply(self, match: Attempt) -> None:
        with self._moving() as stepper:
            step = stepper.apply(match)
            self.picked.add(step)

    def go_to_number(self, number: int) -> None:
        """Move along the timeline. Past its end, take the first open match, again and again."""
        with self._moving() as stepper:
            timeline = stepper.timeline()
            stepper.goto(timeline[max(0, min(number, len(timeline) - 1))])
            while stepper.current.number < number:
                if (match := stepper.next_match()) is None:
                    self.notice = Notice("info", "Nothing left: no chosen rule matches here.")
                    return
                stepper.apply(match)

    @property
    def running(self) -> bool:
        return self._running

    def start_run(self, limit: int | None = None) -> None:
        if not self._running:
            self.run = Run(self.stepper, self.background, self.breakpoints, limit)
            self._running, self.notice = True, None

    def stop_run(self) -> None:
        if self.run:
            self.run.stop_wanted = True

    def catch_up(self) -> None:
        """Take note of what has ended in the background."""
        if self.background.collect():
            self.changed()
        if self._running and self.run and self.run.task.done():
            self._running = False
            self.changed()
            self.notice = self.run.task.result()

    @contextmanager
    def _moving(self) -> Iterator[Stepper]:
        """A faulty rule, or a match that is gone, becomes a notice. Nothing is half done."""
        self.stop_run()
        with self.hold() as stepper:
            self.notice = None
            try:
                yield stepper
            except BadInput as error:
                self.notice = Notice("error", str(error))

    def _switch(self, stepper: Stepper, source: Source) -> None:
        self.stop_run()
        self.stepper, self.source, self.background = stepper, source, Background(stepper)
        self.run, self._running, self.notice, self.selected_node = None, False, None, None
        self.breakpoints, self.picked, self._kept = Breakpoints(), set(), {}
        self.changed()


def short_names(rules: Sequence[Rule], user_rules: Sequence[Rule]) -> tuple[str, ...]:
    """Names that select `rules`, with a set's name in place of all its members."""
    left, names = dict.fromkeys(rule.name for rule in rules), []
    for name, members in {**SETS, "user": user_rules}.items():
        if all(rule.name in left for rule in members) and (members or name == "user"):
            names.append(name)
            for rule in members:
                left.pop(rule.name, None)
    return (*names, *left)
