"""Look at the other side of a patch. To the stepper that is no change: its matches stay valid."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from engine.errors import BadInput
from engine.model import Graph
from engine.rewrite import Attempt, Patch


def undone(graph: Graph, patch: Patch) -> AbstractContextManager[None]:
    """`patch` is the last one that was applied."""
    return _there_and_back(graph, patch.undo, patch.apply)


def applied(graph: Graph, patch: Patch) -> AbstractContextManager[None]:
    return _there_and_back(graph, patch.apply, patch.undo)


def patch_for_now(graph: Graph, match: Attempt) -> Patch:
    """An open match's own patch may have been made for an earlier graph."""
    node = graph.nodes.get(match.node.id)
    patch = match.rule.attempt(graph, node).patch if node else None
    if patch is None:
        raise BadInput(f"{match.rule.name} no longer matches at {match.node.label}.")
    return patch


@contextmanager
def _there_and_back(
    graph: Graph, there: Callable[[Graph], None], back: Callable[[Graph], None]
) -> Iterator[None]:
    version = graph.version
    there(graph)
    try:
        yield
    finally:
        back(graph)
        graph.version = version
