"""The inputs on which a model is timed: the user's, or else sizes that are usual in use.

The check's own inputs are tiny, and a model spends its time elsewhere on those.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from engine.check import Case, Guesser, Relations, fixed_dims, within_pins
from engine.costs.sizes import typical_inputs
from engine.errors import BadInput
from engine.model import Graph, dim_name, is_float
from engine.stepping import Stepper

_TOKENS, _PIXELS, _AUDIO_SAMPLES = 128, 224, 16000


class Workload(NamedTuple):
    phase: str  # of a decoder
    label: str
    feeds: dict[str, Any]


def usual_workloads(stepper: Stepper) -> list[Workload]:
    """One, or a decoder's prefill and decode. Empty if the user's own inputs settle the sizes.

    The model may refuse them.
    """
    graph = stepper.original
    settings = within_pins(graph, stepper.inputs, stepper.graph.pinned)
    given, relations = fixed_dims(graph, settings), Relations(graph)
    found: dict[frozenset[tuple[str, int]], Workload] = {}
    wishes = {name: size for name, size in _usual_sizes(graph).items() if name not in given}
    with contextlib.suppress(BadInput, StopIteration):  # the inputs would be too large
        for wished in _phases(wishes, relations) if wishes and not settings.arrays else ():
            sizes = given | relations.nearest(wished, given)
            case = next(Guesser(graph, replace(settings, dims=sizes), relations).guesses(0))
            found[frozenset(sizes.items())] = _workload(stepper, case, relations)
    return list({each.phase: each for each in found.values()}.values())


def checked_workloads(stepper: Stepper) -> list[Workload]:
    """The first input set of the check; of a decoder, its prefill and decode if it has them."""
    relations = Relations(stepper.original)
    cases = stepper.checker.baseline.input_sets if stepper.checker else [typical_inputs(stepper)]
    workloads = [_workload(stepper, case, relations) for case in cases]
    by_phase = {each.phase: each for each in reversed(workloads)}
    return [by_phase[name] for name in ("prefill", "decode") if name in by_phase] or workloads[:1]


def _usual_sizes(graph: Graph) -> dict[str, int]:
    """A dim that is the first of any input is the batch."""
    sizes: dict[str, int] = {}
    for fact in map(graph.fact, graph.main.inputs):
        for axis, size in enumerate(shape := fact.shape or ()):
            if not isinstance(size, int):
                is_audio = len(shape) == 2 and fact.dtype is not None and is_float(fact.dtype)
                length = _PIXELS if len(shape) == 4 else _AUDIO_SAMPLES if is_audio else _TOKENS
                usual = length if axis else 1
                sizes[dim_name(size)] = min(usual, sizes.get(dim_name(size), usual))
    return sizes


def _phases(wishes: Mapping[str, int], relations: Relations) -> Iterator[dict[str, int]]:
    if not (cache := relations.cache):
        yield dict(wishes)
        return
    for past, new in ((0, _TOKENS), (_TOKENS, 1)):
        first = dict.fromkeys(cache.new, new) | dict.fromkeys(cache.past, past)
        others = {name: min(size, _TOKENS) for name, size in wishes.items() if name not in first}
        yield {name: size for name, size in first.items() if name in wishes} | others


def _workload(stepper: Stepper, case: Case, relations: Relations) -> Workload:
    """An input with a default is left to it, as most callers leave it."""
    defaults, given = (
        stepper.original.main.defaults,
        {*stepper.inputs.arrays, *stepper.inputs.ranges},
    )
    feeds = {n: v for n, v in case.values.items() if n not in defaults or n in given}
    label = ", ".join(f"{name.removeprefix('?')}={size}" for name, size in case.dims.items())
    return Workload(relations.cache.phase_at(case.dims) if relations.cache else "", label, feeds)
