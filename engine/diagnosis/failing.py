"""Find the first node that onnxruntime does not load, or that refuses its operands."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache

from engine import limits
from engine.check import Activations, Case
from engine.diagnosis.fault import Fault, FaultKind
from engine.diagnosis.values import operand_values, operands
from engine.model import Graph, Node, opsets, with_bodies
from engine.runtime import Failure, FailureKind, Fragment, Runtime, evaluator

_AT_LOADING = (FailureKind.INVALID, FailureKind.NO_KERNEL, FailureKind.NO_OPSET)


def as_a_session_sees_it(graph: Graph, nodes: Sequence[Node], outputs: Sequence[str]) -> Fragment:
    """A user's session believes the types that the file states."""
    return Fragment(graph, with_bodies(graph, nodes), outputs).as_stated(graph.stated_types)


def invalid_node(graph: Graph, case: Case) -> Fault | None:
    """What needs no runtime to be seen."""
    for node in (each for each in graph.walk() if not each.tensor):
        schema = opsets.schema_of(node, graph.opsets)
        lost = [f'nothing produces "{name}"' for name in node.inputs if name in graph.dangling]
        if problem := lost[0] if lost else schema and opsets.node_problem(node, schema):
            return Fault(FaultKind.LOAD, node, problem, case, operands(graph, node, {}))
    if graph.dangling:
        return Fault(
            FaultKind.LOAD, None, f'nothing produces the output "{graph.dangling[0]}"', case
        )
    return None


def failing_node(graph: Graph, case: Case, failure: Failure) -> Fault:
    """The whole model has failed on `case`."""
    node = None
    if failure.kind is not FailureKind.NO_OPSET:
        node, failure = _first(graph, case, failure)
    kind = FaultKind.LOAD if failure.kind in _AT_LOADING else FaultKind.RUN
    if node is None:
        return Fault(kind, None, failure.reason, case)
    values = operand_values(Activations(graph, case, limits.ACTIVATION_BYTES), node)
    reason = failure.reason.removeprefix(f"{node.op_type} {node.label}: ")
    return Fault(kind, node, reason, case, operands(graph, node, values))


def _first(graph: Graph, case: Case, failure: Failure) -> tuple[Node | None, Failure]:
    """onnxruntime has an order of its own, and does not always name a node. So prefixes are run."""
    nodes = [node for node in graph.members(graph.main) if not node.tensor]

    @cache
    def failure_within(count: int) -> Failure | None:
        read = {name for node in nodes[:count] for name in graph.reads(node)}
        made = (name for node in nodes[:count] for name in node.outputs if name)
        tips = [name for name in made if name not in read or graph.is_output(name)]
        if not tips:
            return None
        model = as_a_session_sees_it(graph, nodes[:count], tips)
        with evaluator(model, Runtime.ONNXRUNTIME) as run:
            result = run(case.values).only
        is_alike = isinstance(result, Failure) and (
            (result.kind in _AT_LOADING) == (failure.kind in _AT_LOADING)
        )
        return result if isinstance(result, Failure) and is_alike else None

    named, end = named_node(graph, failure), len(nodes)
    if named and (owner := graph.lift(named, graph.main)):
        end = nodes.index(owner)
        if not failure_within(end):
            return named, failure
    count = bisect_left(range(end + 1), True, key=lambda count: bool(failure_within(count)))
    if count > end or not (first := failure_within(count)):
        return None, failure
    inner = named_node(graph, first)
    is_inside = inner and graph.lift(inner, graph.main) is nodes[count - 1]
    return inner if is_inside else nodes[count - 1], first


def named_node(graph: Graph, failure: Failure) -> Node | None:
    return None if failure.node_id is None else graph.nodes.get(failure.node_id)
