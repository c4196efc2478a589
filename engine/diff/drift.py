"""How far the values inside a model are from A's: the error that has built up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from engine.check import relative_error
from engine.diff.pairing.recording import Recording
from engine.model import Graph, with_bodies
from engine.runtime import Failure, Fragment, evaluate

_NODES_AT_ONCE = 96


def drift(recording: Recording, graph: Graph, watched: Mapping[str, str]) -> dict[str, float]:
    """By A's value. `watched` are values of `graph`, each with the value of A that it stands for.

    It runs piece by piece, so that only the values that are still read are in memory.
    """
    sets, errors = recording.checker.baseline.input_sets, dict[str, float]()
    cases = [dict(each.values) for each in sets]
    nodes = [node for node in graph.members(graph.main) if not node.tensor]
    reads_left = Counter(name for node in nodes for name in graph.reads(node))
    for start in range(0, len(nodes), _NODES_AT_ONCE):
        some = nodes[start : start + _NODES_AT_ONCE]
        reads_left.subtract(name for node in some for name in graph.reads(node))
        made = [n for node in some for n in node.outputs if reads_left[n] or n in watched]
        piece = Fragment(graph, with_bodies(graph, some), made)
        piece = piece.storing_results() if piece.uses_float16 else piece
        for case in cases if made else ():
            if isinstance(result := evaluate([piece], [case]).only, Failure):
                return errors
            case.update(zip(made, result, strict=True))
        for name in filter(watched.__contains__, made):
            before = recording.value(watched[name], recording.graph.main)
            pairs = zip(sets, cases, strict=True)
            errors[watched[name]] = relative_error((before.get(s.label), c[name]) for s, c in pairs)
        cases = [{n: value for n, value in each.items() if reads_left[n]} for each in cases]
    return errors
