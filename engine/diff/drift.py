"""How far a whole model's values are from A's: the error that has built up."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from engine.check import Outcome, Verdict, judge_within, relative_error, unchecked
from engine.diff.cones import with_bodies
from engine.diff.recording import Recording
from engine.model import Graph
from engine.runtime import Failure, Fragment, runner

_NODES_AT_ONCE = 96


class Drift:
    """Runs `graph` piece by piece, and rounds each float16 result as float16 hardware does.

    `watched` are values of `graph`, each with the value of A that it stands for.
    """

    def __init__(self, recording: Recording, graph: Graph, watched: Mapping[str, str]) -> None:
        self.baseline = baseline = recording.checker.baseline
        self.errors: dict[str, float] = {}  # by A's value
        self.failure: Failure | None = baseline.failure
        self._outputs: dict[str, dict[str, Any]] = defaultdict(dict)
        if self.failure:
            return
        labels = [each.label for each in baseline.input_sets]
        outputs = set(graph.main.outputs)
        for name, values in self._run(graph, {*watched, *outputs}):
            if name in outputs:
                self._outputs[name] = dict(zip(labels, values, strict=True))
            if name in watched:
                before = recording.value(watched[name], recording.graph.main)
                pairs = zip(map(before.get, labels), values, strict=True)
                self.errors[watched[name]] = relative_error(pairs)

    def outputs(self, tolerance: float) -> Outcome:
        baseline = self.baseline
        if baseline.failure:
            return unchecked(baseline.problem)
        if self.failure:
            return Outcome(Verdict.DIFFERS, f"the model no longer runs: {self.failure.reason}")
        rows = [
            (name, inputs.label, before, self._outputs[name][inputs.label])
            for inputs, results in zip(baseline.input_sets, baseline.outputs, strict=True)
            for name, before in zip(baseline.original.outputs, results, strict=True)
        ]
        return judge_within(rows, tolerance)

    def _run(self, graph: Graph, wanted: set[str]) -> Iterator[tuple[str, list[Any]]]:
        cases = [dict(each.values) for each in self.baseline.input_sets]
        for name in wanted:
            if (tensor := graph.constant(name)) or name in cases[0]:
                yield name, [np.asarray(tensor.array) if tensor else each[name] for each in cases]
        nodes = [node for node in graph.members(graph.main) if not node.tensor]
        reads_left = Counter(name for node in nodes for name in graph.reads(node))
        for start in range(0, len(nodes), _NODES_AT_ONCE):
            some = nodes[start : start + _NODES_AT_ONCE]
            reads_left.subtract(name for node in some for name in graph.reads(node))
            made = [n for node in some for n in node.outputs if reads_left[n] or n in wanted]
            fragment = Fragment(graph, with_bodies(graph, some), made)
            fragment.rounds_every_node = fragment.uses_float16
            for case in cases if made else ():
                if isinstance(result := runner.run_one(fragment, case), Failure):
                    self.failure = result
                    return
                case.update(zip(made, result, strict=True))
            yield from ((name, [each[name] for each in cases]) for name in made if name in wanted)
            cases = [{n: value for n, value in each.items() if reads_left[n]} for each in cases]
