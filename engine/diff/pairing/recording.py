"""A's real values, and what single nodes of B make of them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from engine.check import Checker, Unavailable
from engine.diff.pairing.fingerprints import Catalogue, Recorded, fingerprint
from engine.model import Graph, Node, Scope
from engine.runtime import Failure, Fragment, evaluate

_FEWEST_AT_ONCE, _MOST_AT_ONCE, _BYTES_AT_ONCE = 8, 128, 2**26


class Recording:
    """Nothing is run until a value is asked for, so equal models cost no run."""

    def __init__(self, checker: Checker) -> None:
        self.checker, self.graph = checker, checker.graph
        self._catalogues: dict[Scope, Catalogue] = {}

    def labels(self, scope: Scope) -> list[str]:
        """The input sets on which `scope` runs."""
        return list(self._values([], scope))

    def value(self, name: str, scope: Scope) -> Recorded:
        """Empty if no input set gives it, or nothing reads it."""
        found = self._values([name], scope) if self.graph.is_read(name) else {}
        return {label: each[name] for label, each in found.items()}

    def catalogue(self, scope: Scope) -> Catalogue:
        if scope not in self._catalogues:
            prints = {name: fingerprint(value) for name, value in self._all_values(scope)}
            self._catalogues[scope] = Catalogue({n: each for n, each in prints.items() if each})
        return self._catalogues[scope]

    def _all_values(self, scope: Scope) -> Iterator[tuple[str, Recorded]]:
        """Many at a time where they are small."""
        graph, count = self.graph, _FEWEST_AT_ONCE
        made = (name for n in graph.members(scope) if not n.tensor for name in n.outputs)
        names = [name for name in (*scope.inputs, *made) if name and graph.is_read(name)]
        while some := names[:count]:
            del names[:count]
            found = self._values(some, scope)
            is_whole = len(found) == len(self.labels(scope))
            for name in some:
                known = {label: each[name] for label, each in found.items()}
                yield name, known if is_whole else self.value(name, scope)
            size = sum(getattr(v, "nbytes", 0) for each in found.values() for v in each.values())
            count = min(2 * count, _MOST_AT_ONCE) if size < _BYTES_AT_ONCE else _FEWEST_AT_ONCE

    def _values(self, names: Sequence[str], scope: Scope) -> dict[str, Recorded]:
        baseline, found = self.checker.baseline, dict[str, Recorded]()
        if not (baseline.failure and baseline.failure.is_fatal):
            for each in self.checker.activations[: len(baseline.input_sets)]:
                with contextlib.suppress(Unavailable):
                    found[each.label] = each.get(names, scope)
        return found


def run_node(
    graph: Graph, node: Node, operands: Mapping[str, Recorded], labels: Sequence[str]
) -> dict[str, Recorded]:
    """The node's results, on the input sets on which it has its operands and runs."""
    outputs = [name for name in node.outputs if name]
    labels = [label for label in labels if all(label in each for each in operands.values())]
    cases = [{name: each[label] for name, each in operands.items()} for label in labels]
    fragment = Fragment(graph, (node, *graph.nested(node)), outputs)
    results = (
        evaluate([fragment], cases if operands else cases[:1]).results[0]
        if cases and outputs
        else []
    )
    results *= 1 if operands else len(cases)
    ran = {
        n: each for n, each in zip(labels, results, strict=False) if not isinstance(each, Failure)
    }
    return {name: {n: each[i] for n, each in ran.items()} for i, name in enumerate(outputs)}
