"""One model that is open, with its whole history. Change it through its commands."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from engine import BadInput, InputSettings, Rule, Stepper
from engine.diff import Comparison
from engine.files import parse
from engine.overview import kind_of
from engine.rewrite import Attempt, Place
from engine.stepping import Breakpoints, Step, Trial, pin_dims
from engine.workers import renew_workers
from onnxstep.ui.state.choice import RuleChoice
from onnxstep.ui.state.commands import CommandQueue
from onnxstep.ui.state.measuring import Measurements
from onnxstep.ui.state.notice import Notice, trouble
from onnxstep.ui.state.running import Run, SearchRun
from onnxstep.ui.state.source import Source

T = TypeVar("T")
P = ParamSpec("P")

_NOTHING = '<ir_version: 8, opset_import: ["" : 17]> closed (float x) => (float x) {}'


def _command(
    method: Callable[Concatenate[OpenModel, P], None],
) -> Callable[Concatenate[OpenModel, P], None]:
    """It stops a run and waits for its turn. A faulty rule, or a lost match, becomes a notice."""

    @wraps(method)
    def queued(model: OpenModel, /, *args: P.args, **options: P.kwargs) -> None:
        model.stop_run()
        with model.turn():
            model.notice = None
            try:
                if not model.is_closed:
                    method(model, *args, **options)
            except BadInput as error:
                model.tell(trouble(error))

    return queued


class OpenModel:
    """Pages, panels and sidebar sections get one. A late click on one never reaches another."""

    def __init__(self, stepper: Stepper, source: Source, choice: RuleChoice | None = None) -> None:
        """Without a `choice`, the stepper's own rules are the ones that are switched on."""
        self.id = secrets.token_hex(4)  # no secret: it means something only in its browser's list
        self.stepper, self.source = stepper, source
        self.title = source.title  # in the list, where no two are alike
        self.choice = choice or RuleChoice(target=stepper.target).selecting(stepper.rules)
        self.is_example = False  # if so, its rules are not the user's own choice
        self.comparison: Comparison | None = None  # if its history is another tool's work
        self.undone: frozenset[int] = frozenset()  # the ids of its steps that are ticked off
        self.opened_at, self.shown_at = time.time(), 0.0
        self.draft: str | None = None  # the editor's box, which may be ahead of `choice.equations`
        self.not_kept = ""  # why it is not on disk as it is now
        self.commands = CommandQueue()
        self.measurements = Measurements(stepper, self.commands)
        self.breakpoints = Breakpoints()
        self.selected_node: int | None = None
        self.run: Run | None = None  # the last one
        self.running = False
        self.notice: Notice | None = None
        self.revision = 0
        self.is_closed = False
        self.has_own_inputs = False
        self.in_order: set[Step] = set()  # steps that Next would take again, with these rules
        self._kept: dict[Hashable, Any] = {}
        stepper.set_rules(self.choice.rules, self.choice.target)

    @property
    def is_untouched(self) -> bool:
        has_settings = self.choice.equations or self.draft or self.breakpoints != Breakpoints()
        made_on_opening = self.source.opset and not self.source.remark  # a conversion's steps
        has_steps = any(not (made_on_opening and s.origin.tool) for s in self.stepper.steps[1:])
        return not (has_steps or has_settings or self.has_own_inputs)

    @contextmanager
    def turn(self) -> Iterator[Stepper]:
        """Wait for the stepper. Panels and sidebar sections are rendered in a turn."""
        with self.commands.turn():
            yield self.stepper

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        """A value that is made once, and stays with this model."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def latest(self, slot: str, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, made again only when `key` changes."""
        kept: dict[Hashable, Any] = self.keep(slot, dict)
        if key not in kept:
            kept.clear()
            kept[key] = make()
        return kept[key]

    def changed(self) -> None:
        """Have the page drawn again, after a change other than of the step or the selection."""
        self.revision += 1

    def tell(self, notice: Notice | None) -> None:
        self.notice = notice
        self.changed()

    def close(self) -> None:
        """Let go of the weights and the history, whoever may still refer to this."""
        self.stop_run()
        with self.turn():
            self.is_closed, self.running, self.run, self.notice = True, False, None, None
            self.stepper = Stepper(parse(_NOTHING), [], check=False)
            self.comparison, self.measurements = None, Measurements(self.stepper, self.commands)
            self.source, self.in_order, self._kept = Source(self.source.name), set(), {}
        renew_workers()

    def set_inputs(self, inputs: InputSettings) -> None:
        """Raises BadInput if they do not fit the model."""
        self.stop_run()
        with self.turn() as stepper:
            stepper.set_inputs(inputs)
            _ = self.comparison and self.comparison.culprit  # so that no page has to run a model
            self.notice, self.has_own_inputs = None, True
            self.changed()

    @_command
    def choose(self, choice: RuleChoice) -> None:
        stepper, rules = self.stepper, choice.rules
        same = len(rules) == len(stepper.rules) and all(map(Rule.is_same_as, rules, stepper.rules))
        same &= choice.target == stepper.target
        stepper.set_rules(rules, choice.target)
        self.choice = choice
        self.changed()
        if not same:
            self._offers_changed()

    @_command
    def pin(self, sizes: Mapping[str, int]) -> None:
        pin_dims(self.stepper, sizes)
        self.changed()

    @_command
    def goto(self, step: Step) -> None:
        self.stepper.goto(step)

    @_command
    def apply(self, match: Attempt) -> None:
        self.stepper.apply(match)

    @_command
    def go_to_number(self, number: int, redo_any: bool = True) -> None:
        """Move along the timeline. Past its end, take the first open match, again and again.

        Without `redo_any`, the way forward ends at a rule that was since edited or switched off.
        """
        stepper = self.stepper
        timeline = stepper.timeline()[: max(number, 0) + 1]
        for step in () if redo_any else timeline[stepper.current.number + 1 :]:
            if not self.is_redone(step):
                del timeline[step.number :]
                break
        stepper.goto(timeline[-1])
        while stepper.current.number < number:
            if (match := stepper.next_match()) is None:
                self.notice = Notice("info", "Nothing left: no chosen rule matches any more.")
                return
            self.in_order.add(stepper.apply(match))

    def is_redone(self, step: Step) -> bool:
        """Whether Next leads to `step` again. With no rule at hand, nothing can replace it."""
        return step.origin.rule is None or self.stepper.offers(step.origin.rule)

    @_command
    def skip(self, fault: Attempt) -> None:
        """Pass over a place at which a rule is at fault, until the rule is edited."""
        self.stepper.leave_out(fault)
        self._offers_changed()

    @_command
    def leave_out(self, step: Step) -> None:
        """Go to just before `step`, and stop offering its match."""
        self.stepper.goto(step.parent or step)
        self.stepper.leave_out(step.origin)
        self.stepper.current.ahead = None
        self._offers_changed()

    @_command
    def offer_again(self, place: Place) -> None:
        self.stepper.offer_again(place)
        self._offers_changed()

    def start_run(self, limit: int | None = None, skips_repeats: bool = False) -> None:
        """With `skips_repeats`, it ends at the first step of a kind that has not come yet."""
        with self.turn() as stepper:
            if not self.running:
                known = set(map(kind_of, stepper.current.path()[1:])) if skips_repeats else None
                note = self.in_order.add
                self.run = Run(stepper, self.commands, self.breakpoints, limit, note, known)
                self.running, self.notice = True, None

    def start_search(self) -> None:
        """Run to the end, and then look for the fastest model."""
        with self.turn() as stepper:
            if not self.running:
                note, measurements = self.in_order.add, self.measurements
                self.run = SearchRun(stepper, self.commands, note, measurements, self._note_trial)
                self.running, self.notice = True, None

    def _note_trial(self, trial: Trial) -> None:
        """The rules of a choice that is kept stay on, or the next run would undo their work."""
        if trial.is_kept:
            on = {rule.name for rule in self.choice.rules}
            new = [rule.name for rule in self.stepper.rules if rule.name not in on]
            self.choice = self.choice.with_names([*self.choice.names, *new])
        self.changed()

    def stop_run(self) -> None:
        if self.run:
            self.run.stop_wanted = True

    def catch_up(self) -> None:
        """Take note of what has ended in the background."""
        if self.commands.collect():
            self.changed()
        if self.running and self.run and self.run.task.done():
            self.running = False
            self.tell(self.run.task.result())

    def _offers_changed(self) -> None:
        """The step ahead stays as a branch if Next would now take another."""
        stepper, ahead = self.stepper, self.stepper.current.ahead
        if ahead in self.in_order:
            first = stepper.agenda.first()
            if not (ahead and first and first.place == ahead.origin.place):
                stepper.current.ahead = None
        self.in_order.clear()
        self.changed()
