"""How a run and a comparison are set up. The app, the commands and Python all come through here."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from engine import InputSettings, Rule, Stepper
from engine.check import Policy, Strictness
from engine.costs import Measurement, NotTimed, Search, Stopwatch, measure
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
from engine.stepping import Optimized, Reason, Target, Trial, optimize, pin_dims
from rules.catalogue import RULES, for_target, select
from rules.choices import CHOICES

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


def run_timed(
    stepper: Stepper,
    run: Optimized,
    fastest: bool,
    threads: int = 1,
    on_phase: Callable[[str], object] = lambda phase: None,
) -> tuple[Optimized, Measurement]:
    """After `run`: the search, if the `fastest` is wanted, and the result against the original.

    Raises NotTimed, with the stepper at the fastest model so far.
    """
    with closing(Stopwatch(stepper, threads)) as stopwatch:
        if fastest and run.stop.reason is Reason.NOTHING_LEFT and not run.outputs.differs:
            run = _at_an_opset_that_runs(stepper, run, stopwatch)
            search = Search(stepper, stopwatch, forgiven(stepper))
            search.on_choice = lambda choice: on_phase(f"trying {choice.name}")
            run = search.run(run, CHOICES)
        on_phase("timing the result against the original")
        return run, stopwatch.measure(stepper.steps[0], stepper.current)


def _at_an_opset_that_runs(stepper: Stepper, run: Optimized, stopwatch: Stopwatch) -> Optimized:
    """onnxruntime lacks kernels for some ops of newer opsets. The model then keeps its own."""
    start, end, opset = stepper.steps[0], stepper.current, stepper.graph.opset
    try:
        stopwatch.profile(end)
    except NotTimed as error:
        if opset == stepper.original.opset:
            raise
        stopwatch.profile(start)
        pins = dict(stepper.graph.pinned)
        stepper.goto(start)
        start.ahead = None
        pin_dims(stepper, pins)
        run = optimize(stepper, forgive=forgiven(stepper))
        trial = Trial(f"opset {opset}", stepper.current.id, end.id, (), False, str(error))
        stepper.trials.append(trial)
    return run


def time_comparison(comparison: Comparison, threads: int = 1) -> Measurement:
    """B against A. Raises NotTimed."""
    if not comparison.pairing:
        raise NotTimed("The two models could not be compared, so they cannot be timed.")
    return measure(comparison.stepper, comparison.stepper.steps[0], comparison.last, threads)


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


def finish_comparison(comparison: Comparison, progress: Progress) -> None:
    """Run the models for a summary now, while there is progress to show."""
    progress("summing up", 1, 3)
    _ = comparison.outputs
    progress("summing up", 2, 3)
    _ = comparison.culprit
    if comparison.is_lossy:
        progress("summing up", 3, 3)
        comparison.built_up(comparison.findings[0])


def cheap_effects(comparison: Comparison) -> dict[Finding, float]:
    """Each step's effect on the outputs. For a large model only a search measures them."""
    return effects(comparison) if is_cheap(comparison) else {}
