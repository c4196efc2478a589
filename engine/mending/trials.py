"""Run many models that each differ a little from one, and only from where they do."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from engine import limits
from engine.check import Activations, Case, Evidence, Row, Unavailable, Verdict
from engine.costs import Ledger
from engine.diff import Comparison, Finding, Numbering
from engine.mending.budget import output_error
from engine.mending.mixing import Mixer
from engine.model import Graph, with_bodies
from engine.runtime import Failure, Fragment, Result, Runtime, evaluate, evaluator, whole_model

_CHEAP_NODES, _CHEAP_FLOPS = 20_000, 2e10  # over all the steps


class Trials:
    """Each trial gives the rows of A's outputs beside the model's, or none if that does not run."""

    def __init__(self, comparison: Comparison, cases: Sequence[Case]) -> None:
        assert comparison.stepper.checker
        self.baseline, self.cases = comparison.stepper.checker.baseline, cases
        outputs = dict(zip(self.baseline.input_sets, self.baseline.found.outputs, strict=True))
        self._expected = [outputs[case] for case in cases]
        self._table: dict[Hashable, int] = {}
        self.rest_on(comparison.a)

    def rest_on(self, base: Graph) -> None:
        """Later trials reuse the activations of `base`."""
        budget = limits.DIFF_ACTIVATION_BYTES // len(self.cases)
        self._activations = [Activations(base, c, budget, rounds_float16=True) for c in self.cases]
        numbers, self._base = self._numbers(base), base
        made = (
            name for node in base.members(base.main) if not node.tensor for name in node.outputs
        )
        self._known = {numbers[n]: n for n in (*base.main.inputs, *made) if base.is_read(n) and n}

    def run(self, graph: Graph) -> list[Row]:
        numbers = self._numbers(graph)
        nodes = [
            node
            for node in graph.members(graph.main)
            if not node.tensor
            and any(numbers[n] not in self._known for n in node.outputs if n and graph.is_read(n))
        ]
        rest = Fragment(graph, with_bodies(graph, nodes), graph.main.outputs)
        rest = rest.storing_results() if rest.uses_float16 else rest
        names = {name: self._known[numbers[name]] for name in rest.inputs}
        results = []
        for activations in self._activations:
            try:
                values = activations.get(list(names.values()), self._base.main)
            except Unavailable:
                return []
            results.append(evaluate([rest], [{n: values[old] for n, old in names.items()}]).only)
        return self._rows(results)

    def run_whole(self, graph: Graph, runtime: Runtime | None = None) -> list[Row]:
        model = whole_model(graph)
        if runtime is Runtime.DEPLOYED:
            model = model.embedding_weights()
        elif model.uses_float16:
            model = model.storing_results()
        with evaluator(model, runtime) as run:
            return self._rows([run(case.values).only for case in self.cases])

    def _numbers(self, graph: Graph) -> dict[str, int]:
        return Numbering(graph, self._table, {n: n for n in graph.main.inputs}, True).numbers

    def _rows(self, results: Sequence[Result]) -> list[Row]:
        if any(isinstance(each, Failure) for each in results):
            return []
        original = self.baseline.original
        return Evidence(original, original, self.cases, self._expected, results).rows


def alone(
    mixer: Mixer, trials: Trials, findings: Sequence[Finding]
) -> Iterator[tuple[Finding, list[Row]]]:
    """The outputs of A with one step alone."""
    return ((finding, trials.run(mixer.with_only(finding))) for finding in findings)


def is_cheap(comparison: Comparison) -> bool:
    """Whether `effects` takes no more than a few seconds."""
    checker, a = comparison.stepper.checker, comparison.a
    steps = sum(each.verdict is not Verdict.IDENTICAL for each in comparison.findings)
    if not (checker and comparison.pairing) or checker.baseline.failure:
        return False
    runs = steps * len(checker.baseline.input_sets)
    if runs * a.node_count > _CHEAP_NODES:
        return False
    return not runs or runs * Ledger(comparison.stepper).flops_of(a.walk()) < _CHEAP_FLOPS


def effects(comparison: Comparison) -> dict[Finding, float]:
    """The relative error of the outputs, if a step alone is taken."""
    assert comparison.stepper.checker
    trials = Trials(comparison, comparison.stepper.checker.baseline.input_sets)
    moving = [each for each in comparison.findings if each.verdict is not Verdict.IDENTICAL]
    found = {f: output_error(rows) for f, rows in alone(Mixer(comparison), trials, moving)}
    return dict.fromkeys(comparison.findings, 0.0) | found
