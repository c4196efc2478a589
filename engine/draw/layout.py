"""Ask Graphviz for one layout of all the scenes of a picture.

The DOT for that holds sizes and made-up names only, so no text of a model can disturb it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import graphviz

from engine.draw.scene import Frame, Scene, depths
from engine.draw.text import width
from engine.draw.typeset import SMALL, VALUE_HEIGHT, Block, typeset
from engine.runtime.worker import Pool

POOL = Pool(Path(__file__).with_name("graphviz_functions.py"), size=2)
_SECONDS = 10.0
_LARGE = 100  # with more boxes than this, dot is told to try less hard
_INCH = 72

Point = tuple[float, float]


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


@dataclass(frozen=True)
class Layout:
    blocks: list[dict[str, Block]]  # for each scene, by key
    boxes: dict[str, Rect]
    frames: dict[str, Rect]
    detours: dict[tuple[str, str], list[Point]]  # cubic Béziers that stay clear of every box


def lay_out(scenes: Sequence[Scene]) -> Layout:
    """Raises WorkerError if Graphviz fails twice or takes too long."""
    room = _room(scenes)
    blocks = [{key: typeset(box, room) for key, box in scene.boxes.items()} for scene in scenes]
    sharing: dict[str, list[Block]] = {}
    for each in blocks:
        for key, block in each.items():
            sharing.setdefault(key, []).append(block)
    names = {key: f"n{index}" for index, key in enumerate(sharing)}
    dot, clusters = _dot(scenes, names, sharing)
    found = _run_graphviz(dot) if len(names) > _LARGE else _remembered(dot)
    objects = {each["name"]: each for each in found.get("objects", [])}
    keys = {objects[name]["_gvid"]: key for key, name in names.items()}
    return Layout(
        blocks,
        {key: _box(objects[name], sharing[key]) for key, name in names.items()},
        {frame.key: _frame(objects[name]) for frame, name in clusters.items()},
        {
            (keys[edge["tail"]], keys[edge["head"]]): list(map(_point, edge["pos"].split()))
            for edge in found.get("edges", [])
            if "pos" in edge
        },
    )


def _room(scenes: Sequence[Scene]) -> float:
    """How wide a line may be: the more boxes stand side by side, the narrower each."""
    rows = (Counter(depths(scene.boxes, scene.arrows).values()) for scene in scenes)
    abreast = max((count for row in rows for count in row.values()), default=1)
    if any(len(scene.boxes) > 30 for scene in scenes):
        return 200  # it will be scrolled anyway
    return {1: 290, 2: 200}.get(abreast, 120)


def _dot(
    scenes: Sequence[Scene], names: dict[str, str], sharing: dict[str, list[Block]]
) -> tuple[str, dict[Frame, str]]:
    dot = graphviz.Digraph(
        graph_attr={"ranksep": "0.27", "nodesep": "0.25", "fontsize": str(SMALL)},
        node_attr={"shape": "box", "fixedsize": "true", "label": ""},
        edge_attr={"arrowhead": "none", "tailport": "s", "headport": "n"},
    )
    if len(names) > _LARGE:
        dot.attr(nslimit="4", nslimit1="4", mclimit="0.5")
    homes = {key: box.frames for scene in scenes for key, box in scene.boxes.items()}
    clusters: dict[Frame, str] = {}

    def fill(graph: graphviz.Digraph, frames: tuple[Frame, ...]) -> None:
        inside = {key: home for key, home in homes.items() if home[: len(frames)] == frames}
        for key, home in inside.items():
            if home == frames:
                graph.node(names[key], **_size(sharing[key]))
            elif (frame := home[len(frames)]) not in clusters:
                clusters[frame] = f"cluster{len(clusters)}"
                cluster = graphviz.Digraph(clusters[frame])
                cluster.attr(label=_blank(width(frame.title, SMALL) + 8), margin="12")
                fill(cluster, (*frames, frame))
                graph.subgraph(cluster)

    fill(dot, ())
    arrows = [arrow for scene in scenes for arrow in scene.arrows]
    depth = depths(names, arrows)
    for source, target in dict.fromkeys(arrow[:2] for arrow in arrows):
        # The way from row to row is kept straight; what skips rows may bend.
        weight = 30 if depth[target] - depth[source] == 1 else 1
        dot.edge(names[source], names[target], weight=str(weight))
    return dot.source, clusters


def _blank(length: float) -> str:
    cell = f'<td fixedsize="true" width="{length:.0f}" height="10"></td>'
    return f'<<table border="0" cellpadding="0" cellspacing="0"><tr>{cell}</tr></table>>'


def _size(blocks: list[Block]) -> dict[str, str]:
    wide = max(max(block.width, sum(block.value_widths)) for block in blocks)
    high = max(block.height for block in blocks) + VALUE_HEIGHT * any(b.values for b in blocks)
    return {"width": f"{wide / _INCH:.2f}", "height": f"{high / _INCH:.3f}"}


def _run_graphviz(dot: str) -> dict[str, Any]:
    return POOL.call("lay_out", dot, seconds=_SECONDS)


_remembered = lru_cache(maxsize=256)(_run_graphviz)


def _point(text: str) -> Point:
    x, y = text.split(",")
    return float(x), -float(y)  # Graphviz's y points up


def _box(node: dict[str, Any], blocks: list[Block]) -> Rect:
    x, y = _point(node["pos"])
    half = max(block.width for block in blocks) / 2
    top = y - float(node["height"]) * _INCH / 2
    return Rect(x - half, top, x + half, top + max(block.height for block in blocks))


def _frame(cluster: dict[str, Any]) -> Rect:
    left, bottom, right, top = map(float, cluster["bb"].split(","))
    return Rect(left, -top, right, -bottom)
