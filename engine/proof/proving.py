"""Put the instances that passed the search to the solver, and its candidates to onnxruntime."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

from engine import limits
from engine.check import Case, CaseKind
from engine.counterexample import Counterexample, Findings, Instance, Misfit, NoEvidence, trial_of
from engine.model import to_proto
from engine.proof import instances
from engine.proof.question import Answer, Outcome, Question
from engine.proof.result import Proof, ProofStatus, Scope
from engine.workers import Pool, WorkerError, WorkerLost

SOLVERS = Pool(Path(__file__).with_name("solver") / "functions.py", size=2)

_SHARE = 4  # one question gets this part of the time, so that a hard one leaves time for others
_MOST_TIMEOUTS = 2
_SECONDS_TO_STOP = 3.0
_FOUND = "the solver's input"


def prove(findings: Findings, seconds: float | None = None) -> Proof:
    """Go on from a search. Its counterexample, if it has one, stands."""
    proof = Proof(**{name: vars(findings)[name] for name in Findings.__dataclass_fields__})
    if not proof.counterexample:
        _Prover(proof, limits.PROOF_SECONDS if seconds is None else seconds).run()
    if found := proof.counterexample:
        finder = "solver" if found.label == _FOUND else "search"
        proof.status = ProofStatus.REFUTED
        proof.scope = f"on a case that the {finder} found, {found.reason}."
    return proof


@dataclass
class _Goal:
    """One instance, and what the solver has said of it."""

    instance: Instance
    question: Question
    answer: Answer = Answer(Outcome.OUT_OF_TIME)  # noqa: RUF009
    is_exact: bool = False

    @property
    def types(self) -> set[str]:
        """Those of its floats, if it has any: they decide in which sense it is proved."""
        types = set(instances.types_of(self.instance))
        return {each for each in types if "float" in each} or types


class _Prover:
    def __init__(self, proof: Proof, seconds: float) -> None:
        self.proof, self.seconds, self.deadline = proof, seconds, time.monotonic() + seconds
        self.timeouts = 0

    def run(self) -> None:
        proof = self.proof
        scalars = instances.one_of_each_type(proof.rule, proof.agreeing)
        goals = []
        for instance in scalars or instances.varied(proof.agreeing):
            with contextlib.suppress(Misfit):  # a rule in Python need not do the same twice
                trial = trial_of(proof.rule, instance)
                sides = trial.before, trial.after
                before, after = (to_proto(side.graph, inferred=False) for side in sides)
                question = Question(before, after, instance.inputs, instance.pinned)
                goals.append(_Goal(instance, question))
        for goal in goals:
            self._settle(goal)
            if proof.counterexample:
                return
        goals = [goal for goal in goals if goal.answer.outcome is not Outcome.NOTHING_TO_PROVE]
        if obstacle := self._obstacle(goals):
            proof.scope = obstacle
        else:
            self._sharpen(goals)
            self._conclude(goals, all_shapes=bool(scalars))

    def _settle(self, goal: _Goal) -> None:
        """Floats go over the reals first: that is quick, and rounding refutes no rule."""
        has_floats = any("float" in each for each in goal.types)
        answers = []
        for over_reals in (has_floats, not has_floats):
            answers.append(answer := self._ask(goal, over_reals))
            if answer.outcome in (Outcome.EQUAL, Outcome.NOTHING_TO_PROVE):
                goal.answer, goal.is_exact = answer, not over_reals
                return
            self.proof.counterexample = self._confirmed(goal, answer)
            if self.proof.counterexample:
                return
            if not has_floats and answer.outcome is not Outcome.NO_MEANING:
                break
        goal.answer = answers[0]

    def _sharpen(self, goals: list[_Goal]) -> None:
        """What holds over the reals may hold bit for bit too. Narrow types are the quickest."""
        inexact: set[str] = set()
        for goal in sorted(goals, key=lambda goal: sorted(goal.types)):
            if not goal.is_exact and not goal.types <= inexact:
                answer = self._ask(goal, over_reals=False)
                if answer.outcome is Outcome.EQUAL:
                    goal.answer, goal.is_exact = answer, True
                elif answer.outcome is Outcome.OUT_OF_TIME:
                    return
                else:
                    inexact |= goal.types

    def _ask(self, goal: _Goal, over_reals: bool) -> Answer:
        seconds = min(self.seconds / _SHARE, self.deadline - time.monotonic())
        if seconds <= 0 or self.timeouts >= _MOST_TIMEOUTS:
            return Answer(Outcome.OUT_OF_TIME)
        arguments = goal.question, over_reals, seconds
        try:
            answer: Answer = SOLVERS.call("decide", *arguments, seconds=seconds + _SECONDS_TO_STOP)
        except WorkerError as error:
            if isinstance(error, WorkerLost) and error.timed_out:
                answer = Answer(Outcome.OUT_OF_TIME)
            else:
                answer = Answer(Outcome.FAILED, lacking=str(error))
        self.timeouts += answer.outcome is Outcome.OUT_OF_TIME
        return answer

    def _confirmed(self, goal: _Goal, answer: Answer) -> Counterexample | None:
        for arrays in answer.candidates:
            with contextlib.suppress(NoEvidence, Misfit):
                trial = trial_of(self.proof.rule, goal.instance)
                if found := trial.on([Case(_FOUND, arrays, CaseKind.PROBE)]):
                    return found
        return None

    def _obstacle(self, goals: list[_Goal]) -> str:
        """Why there is no proof. One instance without a proof is enough."""
        answers = {goal.answer.outcome: goal.answer for goal in reversed(goals)}
        if not self.proof.passed:
            return "a proof needs a search in which the rule fires, and every result is compared."
        if Outcome.MAY_DIFFER in answers:
            return "the solver cannot rule out a difference, and onnxruntime confirms none."
        if answer := answers.get(Outcome.NO_MEANING):
            return f"the solver's table has no meaning for {answer.lacking}."
        if answer := answers.get(Outcome.FAILED):
            return f"the solver failed: {answer.lacking}."
        if Outcome.OUT_OF_TIME in answers:
            return "the solver ran out of time."
        return "" if goals else "no small instance has an input whose values could vary."

    def _conclude(self, goals: list[_Goal], all_shapes: bool) -> None:
        real = {name for goal in goals if not goal.is_exact for name in goal.types}
        types = {name for goal in goals for name in goal.types}
        if real and not all_shapes:  # a float type's few instances may be exact by their weights
            real |= {name for name in types if "float" in name}
        scope = Scope(
            types - real,
            real,
            None if all_shapes else len({instances.shapes_of(goal.instance) for goal in goals}),
            kept_weights=any(instances.has_weights(goal.instance) for goal in goals),
            kept_inputs=any(goal.answer.kept_inputs for goal in goals),
            is_rounded=any(goal.answer.is_rounded for goal in goals),
        )
        self.proof.status = ProofStatus.PROVED_OVER_REALS if real else ProofStatus.PROVED
        self.proof.scope = str(scope)
