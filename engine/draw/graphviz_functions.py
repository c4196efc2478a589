"""Runs in a worker process: Graphviz holds the GIL, and may take long or crash."""

import json
from typing import Any

import pygraphviz


def lay_out(dot: str) -> dict[str, Any]:
    """Graphviz's JSON: where each node, cluster and edge is."""
    graph = pygraphviz.AGraph(string=dot)
    try:
        return json.loads(graph.draw(format="json0", prog="dot"))
    finally:
        graph.close()
