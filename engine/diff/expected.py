"""A and B against the outputs of the framework that A was exported from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from engine.check import Allowance, Outcome, Strictness
from engine.diff.comparison import Comparison
from engine.errors import BadInput
from engine.model import Array, is_float
from engine.runtime import Fragment
from engine.stepping import Fork


class Expected(NamedTuple):
    a: Outcome
    b: Outcome | None  # None if there is no B


def against_expected(
    comparison: Comparison, sets: Sequence[Mapping[str, Array]]
) -> Expected | None:
    """`sets` hold outputs by name, one for each set of given inputs. Raises BadInput."""
    stepper, outputs = comparison.stepper, comparison.a.main.outputs
    if not (sets and stepper.checker):
        return None
    baseline = stepper.checker.baseline
    if not len(sets) == len(stepper.inputs.array_sets) == len(baseline.input_sets):
        raise BadInput("Each set of expected outputs needs its own set of all the model's inputs.")
    given = [{outputs[0] if n == "#0" else n: array for n, array in each.items()} for each in sets]
    names = [name for name in outputs if all(name in each for each in given)]
    if strange := next((n for each in given for n in each if n not in names), None):
        raise BadInput(
            f'"{strange}" is no output in every set. The outputs are: {", ".join(outputs)}.'
        )
    rows = [[_as_output(each[name], comparison, name) for name in names] for each in given]
    expecting = baseline.expecting(names, rows)
    a = expecting.judge(expecting.original, Allowance(Strictness.EXACT, 0.0))
    if not comparison.pairing:
        return Expected(a, None)
    result, allowance = Fork.at(comparison.last).graph, comparison.outputs.allowance
    return Expected(a, expecting.judge(Fragment(result, result.walk(), names), allowance))


def _as_output(array: Array, comparison: Comparison, name: str) -> Array:
    """A framework's floats may have been saved in another width."""
    dtype = comparison.a.fact(name).dtype
    return array.astype(dtype) if dtype is not None and is_float(dtype) else array
