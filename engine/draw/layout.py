"""Ask Graphviz for one layout of all the scenes of a picture.

The DOT for that holds sizes and made-up names only, so no text of a model can disturb it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from engine.draw.digraph import digraph
from engine.draw.scene import Frame, Scene, depths
from engine.draw.text import width
from engine.draw.typeset import SCROLLED, SMALL, STYLES, Block, Pane, Style, footprint, typeset
from engine.workers import Pool

POOL = Pool(Path(__file__).with_name("graphviz_functions.py"), size=2)
if TYPE_CHECKING:
    from graphviz import Digraph

_SECONDS = 10.0
_FITTED = 40  # a picture of more boxes than this will be scrolled, whatever its style
_LARGE = 100  # with more boxes than this, dot is told to try less hard
_INCH = 72
_LARGE_ENOUGH = 0.8  # the scale at which a title has 12 pixels
_NEARLY = 0.92  # a style that says more is worth this much of the size
MARGIN = 14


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
    """Of one scene. Scenes share rows, frames and the top centre of each box."""

    blocks: dict[str, Block]
    boxes: dict[str, Rect]
    frames: dict[str, Rect]
    rows: dict[str, int]  # of each box, from the top

    def extent(self, key: str) -> Rect:
        """A box with the values below it."""
        rect, (wide, high) = self.boxes[key], footprint([self.blocks[key]])
        return Rect(rect.middle - wide / 2, rect.top, rect.middle + wide / 2, rect.top + high)

    def covered(self) -> list[Rect]:
        return [*self.frames.values(), *map(self.extent, self.boxes)]


def lay_out(scenes: Sequence[Scene], pane: Pane) -> list[Layout]:
    """In the first style that can be read when it is fitted to `pane`, or else the most compact.

    Raises WorkerError if Graphviz fails twice or takes too long.
    """
    if not 0 < len({key for scene in scenes for key in scene.boxes}) <= _FITTED:
        return _in_style(scenes, SCROLLED)
    tried = []
    for style in STYLES:
        layouts = _in_style(scenes, style)
        left, top, right, bottom = around(rect for each in layouts for rect in each.covered())
        scale = min(pane[0] / (right - left), pane[1] / (bottom - top))
        if scale >= _LARGE_ENOUGH:
            return layouts
        tried.append((scale, layouts))
    best = max(scale for scale, _ in tried)
    return next(layouts for scale, layouts in tried if scale >= _NEARLY * best)


def around(rects: Iterable[Rect]) -> Rect:
    lefts, tops, rights, bottoms = zip(*rects, strict=True)
    return Rect(
        min(lefts) - MARGIN, min(tops) - MARGIN, max(rights) + MARGIN, max(bottoms) + MARGIN
    )


def _in_style(scenes: Sequence[Scene], style: Style) -> list[Layout]:
    homes = {key: box.frames for scene in scenes for key, box in scene.boxes.items()}
    homes |= {key: box.frames for key, box in scenes[0].boxes.items()}
    names = {key: f"n{index}" for index, key in enumerate(homes)}
    arrows = [arrow for scene in scenes for arrow in scene.arrows]
    depth = depths(names, arrows)
    blocks = [typeset(scene, style) for scene in scenes]
    sizes = {key: footprint([each[key] for each in blocks if key in each]) for key in names}

    dot = _empty_dot(style.row_gap, len(names))
    clusters = _add_boxes(dot, (), homes, names, sizes)
    for source, target in dict.fromkeys(arrow[:2] for arrow in arrows):
        # The way from row to row is kept straight; what skips rows may bend.
        weight = 30 if depth[target] - depth[source] == 1 else 1
        dot.edge(names[source], names[target], weight=str(weight))

    found = (_run_graphviz if len(names) > _FITTED else _remembered)(dot.source)
    centres = {key: _point(found[name]) for key, name in names.items()}
    levels = {y: row for row, y in enumerate(sorted({y for _, y in centres.values()}))}
    rows = {key: levels[y] for key, (_, y) in centres.items()}
    tops = {key: (x, y - sizes[key][1] / 2) for key, (x, y) in centres.items()}
    frames = {frame.key: _frame(found[name]) for frame, name in clusters.items()}
    return [
        Layout(each, {key: _box(*tops[key], block) for key, block in each.items()}, frames, rows)
        for each in blocks
    ]


def _empty_dot(row_gap: float, boxes: int) -> Digraph:
    # dot keeps a lane free for each edge. The courses differ by pane, so routes.py finds them.
    dot = digraph(node_attr={"shape": "box", "fixedsize": "true", "label": ""})
    dot.attr(ranksep=f"{row_gap / _INCH:.2f}", nodesep="0.27", splines="none", newrank="true")
    if boxes > _LARGE:
        dot.attr(nslimit="4", nslimit1="4", mclimit="0.5")
    return dot


def _add_boxes(
    dot: Digraph,
    frames: tuple[Frame, ...],
    homes: dict[str, tuple[Frame, ...]],
    names: dict[str, str],
    sizes: dict[str, tuple[float, float]],
) -> dict[Frame, str]:
    """Add all that lies within `frames`. Returns the names of the clusters."""
    clusters: dict[Frame, str] = {}
    inside = {key: home for key, home in homes.items() if home[: len(frames)] == frames}
    for key, home in inside.items():
        if home == frames:
            wide, high = sizes[key]
            dot.node(names[key], width=f"{wide / _INCH:.1f}", height=f"{high / _INCH:.3f}")
        elif (frame := home[len(frames)]) not in clusters:
            clusters[frame] = f"cluster{len(frames)}_{names[key]}"
            cluster = digraph(clusters[frame])
            cluster.attr(label=_blank(width(frame.title, SMALL) + 8), margin="14")
            clusters |= _add_boxes(cluster, (*frames, frame), inside, names, sizes)
            dot.subgraph(cluster)
    return clusters


def _blank(length: float) -> str:
    cell = f'<td fixedsize="true" width="{length:.0f}" height="8"></td>'
    return f'<<table border="0" cellpadding="0" cellspacing="0"><tr>{cell}</tr></table>>'


def _run_graphviz(dot: str) -> dict[str, Any]:
    return POOL.call("lay_out", dot, seconds=_SECONDS)


_remembered = lru_cache(maxsize=1024)(_run_graphviz)  # steps of one rule often have one shape


def _point(text: str) -> tuple[float, float]:
    x, y = text.split(",")
    return float(x), -float(y)  # Graphviz's y points up


def _box(middle: float, top: float, block: Block) -> Rect:
    return Rect(middle - block.width / 2, top, middle + block.width / 2, top + block.height)


def _frame(text: str) -> Rect:
    left, bottom, right, top = map(float, text.split(","))
    return Rect(left, -top, right, -bottom)
