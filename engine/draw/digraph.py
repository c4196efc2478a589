"""The graphviz package is slow to import, and most commands draw nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphviz import Digraph


def digraph(name: str | None = None, **attributes: Any) -> Digraph:
    from graphviz import Digraph

    return Digraph(name, **attributes)
