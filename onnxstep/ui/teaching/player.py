"""Play a lesson on real steppers. What is shown depends only on the part and on the answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from engine import BadInput, Rule, Stepper, load
from engine.check import Policy, Strictness
from engine.diff import Comparison
from engine.equation import parse_equations
from engine.explain import find_node
from engine.mending import Answer, Budget, Search
from engine.proof import Proof
from engine.rewrite import Attempt
from engine.stepping import Step, Stop, run
from onnxstep.catalogue.searching import check_rule
from onnxstep.ui.state.source import steps_towards
from onnxstep.ui.teaching.lesson import Action, Lesson, Verb
from rules import select


@dataclass(frozen=True)
class Scene:
    """Where a part leaves the stepper, and what its last action has to show."""

    stepper: Stepper
    end: Step
    verb: Verb | None = None  # None: just the model, with no hint of what comes next
    stop: Stop | None = None  # of a run
    refusal: Attempt | None = None
    answer: Answer | None = None  # of a mend
    claim: Rule | None = None  # to prove
    abandoned: Step | None = None  # the end of the branch that the last restart left
    remarks: tuple[str, ...] = ()  # on this part's runs that found nothing to do


@lru_cache(maxsize=32)
def _equation(text: str) -> Rule:
    return parse_equations(text)[0]


@lru_cache(maxsize=32)
def proof_of(claim: Rule) -> Proof:
    """Only the part on screen waits for the solver, and a class waits only once."""
    return check_rule(claim)


class Player:
    def __init__(self, lesson: Lesson, user_rules: Sequence[Rule] = ()) -> None:
        self.lesson, self.user_rules = lesson, user_rules
        try:
            self.rules = select(lesson.rules, user_rules)
        except BadInput as error:
            raise BadInput(f"{lesson.rules_where}: {error}") from error
        self._steppers: dict[Path, Stepper] = {}
        self._ways: dict[Path, Comparison] = {}
        self._answers: dict[Action, Answer] = {}

    def stepper(self, index: int) -> Stepper:
        model = self.lesson.parts[index].model
        if model not in self._steppers:
            actions = (a for p in self.lesson.parts if p.model == model for a in p.setup + p.reveal)
            compares = any(action.verb is Verb.DIFF for action in actions)
            policy = Policy(Strictness.LOSSY) if compares else None
            self._steppers[model] = Stepper(load(model), self.rules, policy=policy)
        return self._steppers[model]

    def play(self, index: int, revealed: bool) -> Scene:
        """Play from the start up to a part. Steps taken before are reused, so this is quick."""
        stepper, part = self.stepper(index), self.lesson.parts[index]
        earlier = [each for each in self.lesson.parts[:index] if each.model == part.model]
        stepper.goto(stepper.steps[0])
        scene = Scene(stepper, stepper.current)
        for each in earlier:
            scene = self._take(scene, each.setup + each.reveal)
        scene = Scene(stepper, scene.end, abandoned=scene.abandoned)
        return self._take(scene, part.setup + (part.reveal if revealed else ()))

    def second_model(self, scene: Scene) -> Path | None:
        """The file to which the scene's branch leads, if a `diff` has made it."""
        first, ways = scene.stepper.steps[0].ahead, self._ways.items()
        return next((other for other, way in ways if first in way.last.path()[1:2]), None)

    def _take(self, scene: Scene, actions: Sequence[Action]) -> Scene:
        for action in actions:
            try:
                scene = replace(self._after(scene, action), end=scene.stepper.current)
            except BadInput as error:
                raise BadInput(f"{action.where}: {error}") from error
        return scene

    def _after(self, scene: Scene, action: Action) -> Scene:
        stepper = scene.stepper
        scene = replace(scene, verb=action.verb, stop=None, refusal=None, answer=None, claim=None)
        match action.verb:
            case Verb.APPLY:
                stepper.apply(self._match(stepper, action))
            case Verb.RUN:
                stepper.set_rules(self._named(action.rules) or self.rules)
                try:
                    if stepper.next_match() is None:
                        idle = (
                            f"Running {action.rules or 'the rules'} takes no step: nothing matches."
                        )
                        scene = replace(scene, remarks=(*scene.remarks, idle))
                    return replace(scene, stop=run(stepper))
                finally:
                    stepper.set_rules(self.rules)
            case Verb.EXPLAIN:
                attempt = self._attempt(stepper, action)
                if attempt.fired:
                    raise BadInput(f"{attempt} fires, so there is no refusal to explain.")
                return replace(scene, refusal=attempt)
            case Verb.DIFF:
                stepper.goto(self._compared(stepper, action))
            case Verb.MEND:
                return replace(scene, answer=self._mended(scene, action))
            case Verb.PROVE:
                return replace(scene, claim=_equation(action.equation))
            case Verb.RESTART:
                stepper.goto(stepper.steps[0])
                return replace(scene, verb=None, abandoned=scene.end)
            case Verb.COMPARE if scene.abandoned is None:
                raise BadInput('"compare" needs two branches, so a "restart" must come before it.')
        return scene

    def _compared(self, stepper: Stepper, action: Action) -> Step:
        """A step on the way from the original model to another, which lies beside it."""
        model = next(path for path, each in self._steppers.items() if each is stepper)
        if (other := model.with_name(action.other)) not in self._ways:
            self._ways[other] = steps_towards(stepper, other, self.rules)
        way = self._ways[other].last.path()
        if int(action.number or 0) >= len(way):
            raise BadInput(f"the way to {action.other} ends at step {len(way) - 1}.")
        return way[int(action.number or -1)]

    def _mended(self, scene: Scene, action: Action) -> Answer:
        if (other := self.second_model(scene)) is None:
            raise BadInput('"mend" needs a second model, so a "diff" must come before it.')
        if action not in self._answers:
            search = Search(self._ways[other], Budget.of(action.budget))
            search.run(whole_curve=True)
            self._answers[action] = search.answer()
        return self._answers[action]

    def _match(self, stepper: Stepper, action: Action) -> Attempt:
        if action.node:
            attempt = self._attempt(stepper, action)
            if not attempt.fired:
                raise BadInput(f"the rule does not fire. {attempt}.")
            return attempt
        rules = self._named(action.rules)
        if match := next((each for each in stepper.matches() if each.rule in rules), None):
            return match
        raise BadInput(f"{action.rules} matches nowhere at this point of the lesson.")

    def _attempt(self, stepper: Stepper, action: Action) -> Attempt:
        rules = self._named(action.rules)
        if [rule.name for rule in rules] != [action.rules]:
            raise BadInput(f"{action.rules} is a set. Name one of its rules.")
        node = find_node(stepper, action.node)
        if stepper.graph.nodes.get(node.id) is not node:
            raise BadInput(f'an earlier step has removed "{action.node}".')
        return rules[0].attempt(stepper.graph, node)

    def _named(self, names: str) -> list[Rule]:
        rules = select(names, self.user_rules)
        if missing := [rule.name for rule in rules if rule not in self.rules]:
            raise BadInput(f'{missing[0]} is not in the lesson\'s "rules:".')
        return rules
