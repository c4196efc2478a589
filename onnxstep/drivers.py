"""How a run and a comparison are set up. The app, the commands and Python all come through here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from engine import InputSettings, Rule, Stepper
from engine.check import Policy, Strictness
from engine.diff import (
    Comparison,
    Finding,
    NoModel,
    Progress,
    Tool,
    compare,
    compare_through,
    convert_in_steps,
    fitting,
    quietly,
)
from engine.files import convert_opset
from engine.mending import effects, is_cheap
from engine.model import Graph
from engine.stepping import Target, pin_dims
from rules.catalogue import RULES, for_target, select

AnyStepper = TypeVar("AnyStepper", bound=Stepper)


def start_run(
    kind: type[AnyStepper],
    graph: Graph,
    rules: Sequence[Rule] = (),
    inputs: InputSettings | None = None,
    *,
    target: Target | None = None,
    opset: int | None = None,
    dims: Mapping[str, int] | None = None,
    check: bool = True,
    policy: Policy | None = None,
) -> AnyStepper:
    """A stepper that has converted the model and fixed its dims, and is ready for the rules."""
    if opset is not None and not check:
        graph = convert_opset(graph, opset)
    stepper, target = kind(graph, (), inputs, check, policy), target or Target()
    stepper.set_rules(for_target(rules, target), target)
    if opset is not None and check:
        convert_in_steps(stepper, opset)
    pin_dims(stepper, dims or {})
    return stepper


def forgiven(stepper: Stepper) -> list[Rule]:
    """The rules that the user did not write. If one raises, a run skips it at that node."""
    imported = (rule for rule in stepper.rules if getattr(rule, "is_foreign", False))
    return [*RULES.values(), *imported]


def run_comparison(
    kind: type[Stepper],
    a: Graph,
    b: Graph | NoModel | Tool,
    inputs: InputSettings,
    tolerance: float | None = None,
    file: Path | bytes | None = None,
    progress: Progress = quietly,
) -> Comparison:
    """`file` is A as the user has it, for a tool to read."""
    stepper = kind(a, (), fitting(a, b, inputs), True, Policy(Strictness.LOSSY, tolerance))
    names = select("default,lower,combine")  # a change is named after the sound rule that makes it
    if isinstance(b, Tool):
        return compare_through(stepper, b, file, names, progress)
    return compare(stepper, b, names, "", progress)


def cheap_effects(comparison: Comparison) -> dict[Finding, float]:
    """Each step's effect on the outputs. For a large model only a search measures them."""
    return effects(comparison) if is_cheap(comparison) else {}
