"""What is wrong with B as a file, although the steps that lead to it may all be right."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from engine.check import Baseline, Outcome, Verdict, compare, unchecked
from engine.diff.pairing.interface import Interface
from engine.diff.pairing.pairs import as_type
from engine.diff.steps.validity import node_problem, same_computation
from engine.model import Graph
from engine.runtime import Failure, Fragment, Result, Runtime, evaluator


def flaw_of(interface: Interface, result: Graph, baseline: Baseline) -> Outcome | None:
    """`result` is the model after the last step."""
    a, b = interface.a, interface.b
    if interface.lacking:
        return Outcome(Verdict.DIFFERS, f"B lacks the {interface.lacking[0]}")
    dangling = (f'nothing produces "{name}"' for name in b.dangling)
    problems = (*dangling, *(node_problem(b, node) for node in b.walk()))
    if problem := next(filter(None, problems), None):
        return Outcome(Verdict.DIFFERS, f"B is invalid: {problem}")
    if not same_computation(result, b, interface.inputs, interface.outputs, casts=False):
        return unchecked("the steps do not lead all the way to B")
    if baseline.failure or not b.stated_types:
        return None
    problem = _wrongly_stated(interface, baseline)
    if problem and not _wrongly_stated(Interface(a, a), baseline):
        return Outcome(
            Verdict.DIFFERS, f"onnxruntime believes the shapes that B states, and {problem}"
        )
    return None


def _wrongly_stated(interface: Interface, baseline: Baseline) -> str:
    """What B's value_info does to a user's session. The optimiser's own faults do not count."""
    b, (ours, theirs) = interface.b, zip(*interface.outputs, strict=True)
    defaults = {name: tensor.array for name, tensor in b.main.defaults.items()}
    sets = [
        defaults | {new: as_type(s.values[old], b.fact(new).dtype) for old, new in interface.inputs}
        for s in baseline.input_sets
    ]
    model = Fragment(b, b.walk(), theirs)
    stated = _run(model.as_stated(b.stated_types), sets)

    def deviation(expected: Sequence[Result]) -> str:
        for case, old, new in zip(baseline.input_sets, expected, stated, strict=True):
            if isinstance(old, Failure):
                continue
            if isinstance(new, Failure):
                return "" if new.is_for_want_of_resources else f"it does not run: {new.reason}"
            for name, before, after in zip(ours, old, new, strict=True):
                if (difference := compare(name, case, before, after)).differs:
                    return str(difference)
        return ""

    return deviation(baseline.found.outputs) and deviation(
        _run(model.as_stated(b.main.inputs), sets)
    )


def _run(model: Fragment, sets: Sequence[Mapping[str, Any]]) -> list[Result]:
    with evaluator(model, Runtime.OPTIMISER) as run:
        return [run(each).only for each in sets]
