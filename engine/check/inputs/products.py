"""The results of large products take most of a run's time and little of its memory.

So the run that finds a model's inputs keeps them, and checks compute only what lies between them.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from engine import limits
from engine.check.case import Case
from engine.check.inputs.dim_algebra import element_count
from engine.model import Graph, Node
from engine.runtime import Evaluation, Failure, Fragment, evaluator

_LEAST_TERMS = 512  # of each sum; with fewer, a result costs more to hold than to compute again
_LEAST_MULTIPLY_ADDS = 2**30  # of all input sets; fewer are computed again in no time


def terms_of(graph: Graph, node: Node | None) -> int:
    """How many terms each element of a large product sums. 0 for any other node.

    To hand out a narrower float would round it, where onnxruntime goes on in float32.
    """
    if node is None or node.kind not in ("Conv", "MatMul", "Gemm") or node.scope.parent:
        return 0
    left, right = (graph.fact(name).shape or () for name in node.inputs[:2])
    is_turned = node.attrs.get("transA")
    summed = right[1:] if node.kind == "Conv" else left[:1] if is_turned else left[-1:]
    terms = math.prod(size if isinstance(size, int) else _LEAST_TERMS for size in summed)
    return terms if terms >= _LEAST_TERMS and graph.fact(node.outputs[0]).dtype == np.float32 else 0


class Recorder:
    """Runs the whole model. It keeps products for as long as the `likely` input sets run.

    Other inputs may be far larger, and their products would not fit the budget.
    """

    def __init__(self, graph: Graph, likely: Sequence[Case]) -> None:
        self._graph, self._held = graph, contextlib.ExitStack()
        self._kept: list[tuple[Mapping[str, Any], dict[str, Any]]] = []
        self._hold(_worth_keeping(graph, likely))

    def run(self, values: Mapping[str, Any]) -> Evaluation:
        ran, count = self._run(values), len(self._graph.main.outputs)
        if not self._names:
            return ran
        if isinstance(ran.only, Failure):
            self._hold([])
            return self._run(values)
        self._kept.append((values, dict(zip(self._names, ran.only[count:], strict=True))))
        return ran._replace(results=[[ran.only[:count]]])

    def products_on(self, case: Case) -> dict[str, Any]:
        return next((kept for values, kept in self._kept if values is case.values), {})

    def close(self) -> None:
        self._held.close()

    def _hold(self, names: list[str]) -> None:
        self._held.close()
        model = Fragment(self._graph, self._graph.walk(), [*self._graph.main.outputs, *names])
        self._names, self._run = names, self._held.enter_context(evaluator(model))


def _worth_keeping(graph: Graph, cases: Sequence[Case]) -> list[str]:
    """The first that fit the budget, of those whose size is known."""
    names, room, work = [], limits.ACTIVATION_BYTES // 4, 0
    for node in graph.members(graph.main):
        if (terms := terms_of(graph, node)) and (shape := graph.fact(node.outputs[0]).shape):
            elements = sum(element_count(shape, case.dims) for case in cases)
            if 0 < elements <= room:
                names.append(node.outputs[0])
                room, work = room - elements, work + elements * terms
    return names if work >= _LEAST_MULTIPLY_ADDS else []
