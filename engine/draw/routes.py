"""The course of each arrow in one pane.

Graphviz would steer around the boxes of both panes, and so around things that cannot be seen.
Here an arrow goes straight for its target if it can, and otherwise down a free lane.
"""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from itertools import takewhile

from engine.draw.layout import Layout, Rect
from engine.draw.scene import Arrow, Scene
from engine.draw.typeset import Block

Point = tuple[float, float]

HEAD = 7  # the length of an arrow's head
_CLEARANCE = 11  # between a lane and a box
_LANE = 7  # between two lanes
_WIDEST_SPREAD = 44  # between the arrows into one box
_BEND = 120  # how far an arrow goes out of its way to save one bend


def value_centres(rect: Rect, block: Block) -> list[float]:
    """Where the values below a box stand."""
    widths = block.value_widths
    left = rect.middle - sum(widths) / 2
    return [left + sum(widths[:index]) + each / 2 for index, each in enumerate(widths)]


def routes(scene: Scene, layout: Layout) -> dict[Arrow, list[Point]]:
    """For each arrow, points that it passes vertically. The last is where its head begins."""
    router = _Router(layout)
    arriving: dict[str, list[tuple[Arrow, list[Point]]]] = defaultdict(list)
    for arrow in sorted(scene.arrows, key=lambda a: layout.rows[a.target] - layout.rows[a.source]):
        arriving[arrow.target].append((arrow, router.course(arrow)))
    found = {}
    for key, arrivals in arriving.items():
        rect = layout.boxes[key]
        step = min((rect.right - rect.left - 16) / len(arrivals), _WIDEST_SPREAD)
        arrivals.sort(key=lambda each: each[1][-1][0])
        for index, (arrow, points) in enumerate(arrivals):
            x = rect.middle + step * (index - (len(arrivals) - 1) / 2)
            if abs(points[-1][0] - x) < step / 3:  # not worth a kink
                x = points[-1][0]
            found[arrow] = [*points, (x, rect.top - HEAD)]
    return found


class _Router:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.taken = {key: layout.extent(key) for key in layout.boxes}
        self.rows: dict[int, list[Rect]] = defaultdict(list)
        for key, rect in self.taken.items():
            self.rows[layout.rows[key]].append(rect)
        self.lanes: dict[int, dict[float, Point]] = defaultdict(dict)  # by row: x -> whose it is

    def course(self, arrow: Arrow) -> list[Point]:
        """Up to the point from which the target can be reached in one curve."""
        source, target = self.taken[arrow.source], self.taken[arrow.target]
        first, last = self.layout.rows[arrow.source], self.layout.rows[arrow.target]
        centres = value_centres(source, self.layout.blocks[arrow.source]) or [source.middle]
        start, end = (centres[arrow.value], source.bottom), (target.middle, target.top)
        if last <= first:  # dot has turned it round, to break a cycle between the two panes
            side = max(source.right, target.right) + _CLEARANCE
            return [start, (side, source.bottom), (side, target.top - HEAD)]
        points = [start]
        between = [row for row in range(first + 1, last) if self.rows[row]]
        if self._is_blocked(start, end, [first]):
            points.append((start[0], self._span(first)[1]))
        while between and self._is_blocked(points[-1], end, between):
            x, passed = self._lane(start, points[-1][0], target.middle, between)
            points += [(x, self._span(passed[0])[0]), (x, self._span(passed[-1])[1])]
            for row in passed:
                self.lanes[row][x] = start
            between = between[len(passed) :]
        return points

    def _span(self, row: int) -> tuple[float, float]:
        rects = self.rows[row]
        return min(rect.top for rect in rects), max(rect.bottom for rect in rects)

    def _lane(
        self, owner: Point, x: float, goal: float, rows: list[int]
    ) -> tuple[float, list[int]]:
        """Where to pass the first of `rows`, and all the rows that can be passed there."""

        def is_free(lane: float, row: int) -> bool:
            others = (at for at, whose in self.lanes[row].items() if whose != owner)
            return all(abs(lane - at) >= _LANE for at in others) and not any(
                rect.left - _CLEARANCE < lane < rect.right + _CLEARANCE for rect in self.rows[row]
            )

        def worth(option: tuple[float, list[int]]) -> float:
            lane, passed = option
            return _BEND * (len(passed) + (lane == x)) - abs(lane - x) - abs(lane - goal)

        places = {x, goal}
        for row in rows[:12]:
            places.update(rect.left - _CLEARANCE - 4 for rect in self.rows[row])
            places.update(rect.right + _CLEARANCE + 1 for rect in self.rows[row])
            places.update(at + way * (_LANE + 1) for at in self.lanes[row] for way in (-1, 1))
        free = (lane for lane in sorted(places) if is_free(lane, rows[0]))
        nearest = sorted(free, key=lambda lane: abs(lane - x) + abs(lane - goal))[:10]
        options = [(at, list(takewhile(partial(is_free, at), rows))) for at in nearest]
        return max(options, key=worth)

    def _is_blocked(self, start: Point, end: Point, rows: list[int]) -> bool:
        """Whether a box in `rows` is in the way of one curve from `start` to `end`."""
        (x0, y0), (x1, y1) = start, end
        for rect in (rect for row in rows for rect in self.rows[row] if rect.bottom > y0):
            # The curve only ever moves one way, so its ends beside the box bound it there.
            xs = [x0 + (x1 - x0) * _across((y - y0) / (y1 - y0)) for y in (rect.top, rect.bottom)]
            if min(xs) < rect.right + _CLEARANCE and max(xs) > rect.left - _CLEARANCE:
                return True
        return False


def _across(down: float) -> float:
    """About how far across a curve has come, when it is this far down."""
    t = min(max(down, 0), 1)
    return t**3 * (10 - 15 * t + 6 * t * t)
