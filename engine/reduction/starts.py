"""The faults that a model can be shrunk for. Each is first looked for in the whole model."""

from __future__ import annotations

from collections.abc import Callable

from engine.check import Case, Checker, Guesser, InputSettings, Policy, Verdict
from engine.diagnosis import Diagnosis, FaultKind, diagnose
from engine.diff import Comparison
from engine.errors import BadInput
from engine.model import Graph
from engine.reduction.draft import Sample
from engine.reduction.reduction import Holds, Reduction

Compare = Callable[[Graph, InputSettings], Comparison]


class NoFault(BadInput):
    """There is nothing to shrink the model for."""


def while_diagnosed(diagnosis: Diagnosis) -> Reduction:
    if not (fault := diagnosis.fault):
        raise NoFault("The model loads, runs and gives finite numbers.")

    def holds(sample: Sample) -> bool:
        found = diagnose(sample.graph, sample.settings, advises=False).fault
        return found is not None and found.is_like(fault)

    start = Sample(diagnosis.graph, fault.case.values)
    suspects = [fault.node.id] if fault.node else []
    return Reduction(start, holds, suspects, hides_sizes=fault.kind is FaultKind.RUN, calls=1)


def while_true(graph: Graph, settings: InputSettings, holds: Holds) -> Reduction:
    for calls, case in enumerate(_input_sets(graph, settings), 1):
        if holds(start := Sample(graph, case.values)):
            return Reduction(start, holds, calls=calls)
    raise NoFault("The fault does not show in the whole model.")


def while_broken_by(first: Comparison, compare: Compare) -> Reduction:
    """`first` is the comparison of the whole model, and `compare` makes that of a part."""
    if first.verdict is not Verdict.DIFFERS:
        raise NoFault(f"{first.tool} does not break the model: the verdict is {first.verdict}.")

    def holds(sample: Sample) -> bool:
        try:
            found = compare(sample.graph.fork(), sample.settings)
        except BadInput:  # the tool fails on this part, which is another fault
            return False
        return found.verdict is Verdict.DIFFERS and bool(found.pairing) == bool(first.pairing)

    checker, culprit = first.stepper.checker, first.culprit
    assert checker
    worst = (culprit.step.fault or first.outputs).worst if culprit else None
    sets = checker.baseline.input_sets
    case = next((each for each in sets if worst and each.label == worst.inputs), sets[0])
    suspects = [node.id for node in culprit.change.old.ops[-1:]] if culprit else []
    return Reduction(Sample(first.a, case.values), holds, suspects, calls=1)


def _input_sets(graph: Graph, settings: InputSettings) -> list[Case]:
    """Those that run, or if none does, the likeliest."""
    checker = Checker(graph, settings, Policy())
    return (
        [next(Guesser(graph, settings).guesses(0))]
        if graph.dangling
        else checker.baseline.input_sets
    )
