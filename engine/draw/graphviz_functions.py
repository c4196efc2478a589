"""Runs in a worker process: Graphviz holds the GIL, and may take long or crash."""

import json

import pygraphviz


def lay_out(dot: str) -> dict[str, str]:
    """By name: the centre "x,y" of each node, and the corners "x,y,x,y" of each cluster."""
    graph = pygraphviz.AGraph(string=dot)
    try:
        objects = json.loads(graph.draw(format="json0", prog="dot")).get("objects", [])
    finally:
        graph.close()
    return {each["name"]: each.get("pos") or each["bb"] for each in objects}
