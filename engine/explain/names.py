"""Find the node that a user names."""

from __future__ import annotations

from collections.abc import Iterable

from engine.errors import BadInput
from engine.model import Node
from engine.pattern import nearest
from engine.stepping import Stepper

_MOST_SUGGESTED = 3


def find_node(stepper: Stepper, name: str) -> Node:
    """By its name or an output's: in the graph now or, failing that, removed by an earlier step."""
    graph = stepper.graph
    removed = [node for step in stepper.current.path()[:0:-1] for node in step.patch.removed]
    named = sorted((node for node in graph.nodes.values() if node.name == name), key=graph.order)
    if name and len(named) == 1:
        return named[0]
    if node := graph.producer(name):
        return node
    if name and named:
        outputs = ", ".join(output for node in named[:_MOST_SUGGESTED] for output in node.outputs)
        raise BadInput(f'{len(named)} nodes are named "{name}". Name an output, such as {outputs}.')
    if node := next((each for each in removed if name in _names([each])), None):
        return node
    if name in graph.main.inputs:
        readers = sorted(graph.readers(name).values(), key=graph.order)[:_MOST_SUGGESTED]
        hint = f" It is read by {', '.join(node.label for node in readers)}." if readers else ""
        raise BadInput(f'"{name}" is an input of the model, not a node.{hint}')
    known = _names([*graph.nodes.values(), *removed])
    raise BadInput(
        f'There is no node or value "{name}".{nearest(name, known) or _part(name, known)}'
    )


def _names(nodes: Iterable[Node]) -> list[str]:
    return [name for node in nodes for name in (node.name, *node.outputs) if name]


def _part(name: str, known: list[str]) -> str:
    """Exporters write long paths, of which people type the end."""
    holding = sorted(
        {each for each in known if name.lower() in each.lower()}, key=lambda n: (len(n), n)
    )
    return f" Did you mean {' or '.join(holding[:_MOST_SUGGESTED])}?" if holding else ""
