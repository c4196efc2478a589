"""What a trace holds. Field names are the keys in the file: add to them, never change them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.check import InputSettings, Verdict
from engine.model import Tensor
from engine.stepping import Breakpoints, Target

FORMAT = "onnxstep trace"
VERSION = 2  # rises only when an older release would misread a file


@dataclass(frozen=True)
class ModelIdentity:
    name: str
    nodes: int
    fingerprint: str


@dataclass(frozen=True)
class RecordedStep:
    id: int
    parent: int  # the step before it; 0 is the original model
    rule: str
    at: str  # an output of the node where the rule matched
    verdict: Verdict
    applied: bool  # whether it leads to the result
    makes: tuple[str, ...] = ()  # the values it added, which a later release may name otherwise
    reason: str = ""
    left_out: bool = False  # the match is no longer offered
    equation: str = ""
    rule_file: str = ""  # the file's name, if the rule was a user's Python
    origin: Mapping[str, Any] = field(default_factory=dict)  # since version 2, like `patch`
    patch: Mapping[str, Any] = field(default_factory=dict)  # without one, the rule is matched again


@dataclass(frozen=True)
class Trace:
    model: ModelIdentity
    result: str  # a digest of the bytes that the applied steps give
    steps: tuple[RecordedStep, ...]  # those that lead to the result, and those that differ
    other_steps: tuple[RecordedStep, ...] = ()  # undone, or on other branches
    last_step: int = 0  # where going forward from the result ends
    opset: int | None = None  # what the model was converted to, before the first step
    rules: tuple[str, ...] = ()  # those that are switched on
    equations: Mapping[str, str] = field(default_factory=dict)  # those among `rules`, by name
    editor: str = ""  # the text in the app's editor
    inputs: InputSettings = field(default_factory=InputSettings)
    breakpoints: Breakpoints = field(default_factory=Breakpoints)
    target: Target = field(default_factory=Target)
    numbering: tuple[str | None, ...] = ()  # of the nodes before the first step
    tensors: tuple[Tensor, ...] = ()  # the weights that patches bring
    version: int = VERSION

    @property
    def holds_patches(self) -> bool:
        return all(step.patch for step in (*self.steps, *self.other_steps))

    @property
    def history(self) -> list[RecordedStep]:
        """Every step, in the order in which they were taken."""
        return sorted([*self.steps, *self.other_steps], key=lambda step: step.id)

    @property
    def result_step(self) -> int:
        return max((step.id for step in self.steps if step.applied), default=0)
