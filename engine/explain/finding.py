"""The answers to "why not here?"."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from engine.model import Node
from engine.rewrite import Attempt, Rule
from engine.stepping import Step


class State(StrEnum):
    MATCHES = "matches"
    SWITCHED_OFF = "switched off"  # it would match
    LEFT_OUT = "left out"  # it matches, but a step with it differed
    APPLIED = "applied"  # by an earlier step
    CONSUMED = "consumed"  # it matched until an earlier step of another rule
    MISSES = "misses"
    FAULT = "fault"


@dataclass(frozen=True, eq=False)
class Finding:
    """How one rule fares at one place."""

    state: State
    attempt: Attempt
    node: Node  # that was asked about
    as_of: Step  # the model in which `attempt` was made
    is_on: bool
    step: Step | None = None  # that applied or consumed the match, or was left out

    @property
    def rule(self) -> Rule:
        return self.attempt.rule

    @property
    def summary(self) -> str:
        step, failure = self.step, self.attempt.failure
        if step and self.state is State.APPLIED:
            return f"step {step.number} has applied it here"
        if step and self.state is State.CONSUMED:
            return f"it matched until step {step.number}, {step.origin}, consumed the match"
        if self.state is State.LEFT_OUT:
            because = f", because it differs: {step.why}" if step else ""
            return f"it matches, but was left out{because}"
        if self.state is State.SWITCHED_OFF:
            return "it would match, but the rule is switched off"
        return failure.text if failure else "it matches"


@dataclass(frozen=True)
class Cause:
    text: str
    misses: list[Finding]


@dataclass(frozen=True)
class Survey:
    """How one rule fares in the whole model."""

    rule: Rule
    is_on: bool
    matches: list[Finding]
    causes: list[Cause]  # the nearest first
    applied: list[Step]
    consumed: list[Finding]

    @property
    def miss_count(self) -> int:
        return sum(len(cause.misses) for cause in self.causes)
