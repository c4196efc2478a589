"""The course of each arrow in one pane.

Graphviz steers around the boxes of both panes. Where this pane leaves the direct way free, the
arrow takes it, and does not swerve around something that cannot be seen.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from engine.draw.layout import Layout, Point, Rect
from engine.draw.scene import Arrow, Scene
from engine.draw.typeset import VALUE_HEIGHT, Block

HEAD = 7  # the length of an arrow's head
_CLEARANCE = 5
_WIDEST_SPREAD = 44


def value_centres(rect: Rect, block: Block) -> list[float]:
    """Where the values below a box stand."""
    widths = block.value_widths
    left = rect.middle - sum(widths) / 2
    return [left + sum(widths[:index]) + each / 2 for index, each in enumerate(widths)]


def extent(rect: Rect, block: Block) -> Rect:
    """A box with the values below it."""
    half = max(rect.right - rect.left, sum(block.value_widths)) / 2
    below = VALUE_HEIGHT * bool(block.values)
    return Rect(rect.middle - half, rect.top, rect.middle + half, rect.bottom + below)


def routes(scene: Scene, layout: Layout, blocks: dict[str, Block]) -> dict[Arrow, list[Point]]:
    """Cubic Béziers, each ending where the arrow's head begins."""
    taken = {key: extent(layout.boxes[key], block) for key, block in blocks.items()}
    arriving: dict[str, list[tuple[Arrow, list[Point]]]] = defaultdict(list)
    for arrow in scene.arrows:
        source, target = layout.boxes[arrow.source], layout.boxes[arrow.target]
        centres = value_centres(source, blocks[arrow.source]) or [source.middle]
        start = (centres[arrow.value], taken[arrow.source].bottom)
        points = _direct(start, (target.middle, target.top - HEAD))
        obstacles = (rect for key, rect in taken.items() if key not in arrow[:2])
        if (detour := layout.detours.get(arrow[:2])) and _is_blocked(points, obstacles):
            points = _ending_at(_ending_at(detour[::-1], start, -1)[::-1], points[-1], 1)
        arriving[arrow.target].append((arrow, points))
    found = {}
    for key, arrivals in arriving.items():
        rect = layout.boxes[key]
        step = min((rect.right - rect.left - 16) / len(arrivals), _WIDEST_SPREAD)
        arrivals.sort(key=lambda each: each[1][-4][0])  # by where the last curve comes from
        for index, (arrow, points) in enumerate(arrivals):
            x = rect.middle + step * (index - (len(arrivals) - 1) / 2)
            found[arrow] = _ending_at(points, (x, rect.top - HEAD), 1)
    return found


def _direct(start: Point, end: Point) -> list[Point]:
    bend = max((end[1] - start[1]) / 2, 8)
    return [start, (start[0], start[1] + bend), (end[0], end[1] - bend), end]


def _ending_at(points: list[Point], end: Point, downwards: int) -> list[Point]:
    """The curve with its end moved, arriving vertically."""
    reach = max(abs(points[-1][1] - points[-2][1]), 8)
    return [*points[:-2], (end[0], end[1] - downwards * reach), end]


def _is_blocked(curve: list[Point], obstacles: Iterable[Rect]) -> bool:
    (x0, y0), (x1, y1) = curve[0], curve[-1]
    if y1 < y0:
        return True
    for rect in obstacles:
        if rect.bottom > y0 and rect.top < y1:
            # The curve only ever moves one way, so its ends within the box's rows bound it there.
            xs = [x0 + (x1 - x0) * _progress((y - y0) / (y1 - y0 or 1)) for y in rect[1::2]]
            if min(xs) < rect.right + _CLEARANCE and max(xs) > rect.left - _CLEARANCE:
                return True
    return False


def _progress(down: float) -> float:
    """About how far across a direct curve has come, when it is this far down."""
    t = min(max(down, 0), 1)
    return t**3 * (10 - 15 * t + 6 * t * t)
