"""Write a laid-out scene as SVG. Its classes get their looks from picture.css."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape
from itertools import pairwise

from engine.draw.layout import Layout, Rect
from engine.draw.routes import HEAD, Point, value_centres
from engine.draw.scene import Arrow, Box, Detail, Form, Role, Scene
from engine.draw.text import legible
from engine.draw.typeset import GAP, LINE_HEIGHT, TITLE_HEIGHT, VALUE_HEIGHT, Block

# Strokes around the centre of a badge: a role is never told by its colour alone.
_SIGNS = {
    Role.REMOVED: "m-4 0h8",
    Role.ADDED: "m-4 0h8m-4 -4v8",
    Role.FAILED: "m-3 -3l6 6m0 -6l-6 6",
    Role.OPEN: "m-2 -3l5 3l-5 3z",
}


def elements(scene: Scene, layout: Layout, routes: dict[Arrow, list[Point]]) -> Iterator[str]:
    frames = dict.fromkeys(frame for box in scene.boxes.values() for frame in box.frames)
    for frame in frames:
        yield f'<g class="frame">{_rect(layout.frames[frame.key], 10)}</g>'
    for arrow, points in routes.items():
        yield _arrow(arrow, points)
    for frame in frames:
        rect = layout.frames[frame.key]
        title = text(rect.left + 9, rect.top + 15, frame.title, "frame-title")
        yield (
            title if frame.node is None else f'<g class="fold" data-node="{frame.node}">{title}</g>'
        )
    targets = {arrow.target for arrow in routes}
    for key, box in scene.boxes.items():
        yield _box(box, layout.blocks[key], layout.boxes[key], key in targets)


def text(x: float, y: float, words: str, classes: str) -> str:
    return f'<text class="{classes}" x="{x:.0f}" y="{y:.0f}">{escape(legible(words))}</text>'


def _rect(rect: Rect, radius: float, shift: float = 0) -> str:
    place = f'x="{rect.left + shift:.0f}" y="{rect.top - shift:.0f}"'
    size = f'width="{rect.right - rect.left:.0f}" height="{rect.bottom - rect.top:.0f}"'
    return f'<rect {place} {size} rx="{radius:.0f}"/>'


def _arrow(arrow: Arrow, points: list[Point]) -> str:
    path = f"M{points[0][0]:.0f} {points[0][1]:.0f}"
    for (x0, y0), (x, y) in pairwise(points):
        bend = max((y - y0) / 2, 9) if y >= y0 and x != x0 else 0
        path += f"C{x0:.0f} {y0 + bend:.0f} {x:.0f} {y - bend:.0f} {x:.0f} {y:.0f}"
    operand = text(x + 6, y + 5, arrow.operand, "operand") if arrow.operand else ""
    head = f'<path class="head" d="M{x:.0f} {y:.0f}h4l-4 {HEAD}l-4 -{HEAD}z"/>'
    return f'<g class="arrow {arrow.role}"><path d="{path}"/>{head}{operand}</g>'


def _box(box: Box, block: Block, rect: Rect, is_target: bool) -> str:
    said = f"{box.role} " if box.role in _SIGNS and box.role is not Role.OPEN else ""
    parts = [f"<title>{escape(legible(said + (box.tooltip or box.title)))}</title>"]
    if box.form in (Form.STACK, Form.MODULE):
        parts.append(_rect(rect, 6, shift=4))
    parts.append(_rect(rect, TITLE_HEIGHT / 2 if box.form is Form.TERMINAL else 6))
    parts += _words(block, rect)
    for x, value in zip(value_centres(rect, block), block.values, strict=True):
        parts.append(text(x, rect.bottom + VALUE_HEIGHT - 3, value, "value"))
    parts += (f'<path class="more" d="M{way}"/>' for way in _loose_ends(box, rect, is_target))
    if box.role in _SIGNS:
        x, y = round(rect.left), round(rect.top + 2)
        parts.append(f'<circle class="badge" cx="{x}" cy="{y}" r="8.5"/>')
        parts.append(f'<path class="sign" d="M{x} {y}{_SIGNS[box.role]}"/>')
    heat = f" heat{box.heat}" if box.heat else ""
    node = "" if box.node is None else f' data-node="{box.node}"'
    return f'<g class="node {box.form} {box.role}{heat}"{node}>{"".join(parts)}</g>'


def _loose_ends(box: Box, rect: Rect, is_target: bool) -> Iterator[str]:
    """Dots towards what is outside the picture; from a corner, if the middle has an arrow."""
    if box.more_above and is_target:
        yield f"{rect.right + 1:.0f} {rect.top - 1:.0f}l7 -7"
    elif box.more_above:
        yield f"{rect.middle:.0f} {rect.top - 4:.0f}v-10"
    if box.more_below and box.values:
        yield f"{rect.right + 2:.0f} {rect.bottom - 2:.0f}l8 5"
    elif box.more_below:
        yield f"{rect.middle:.0f} {rect.bottom + 4:.0f}v10"


def _words(block: Block, rect: Rect) -> Iterator[str]:
    x, y = rect.middle, (rect.top + rect.bottom - block.height) / 2 + 18
    head = f'<tspan class="title">{escape(block.title)}</tspan>{_aside(block.name)}'
    head += _spans(block.inline, indent=True) + _aside(block.result)
    for row, line in enumerate([head, *(_spans(line) for line in block.lines)]):
        yield f'<text x="{x:.0f}" y="{y + row * LINE_HEIGHT:.0f}">{line}</text>'


def _aside(words: str) -> str:
    return f'<tspan class="aside" dx="{GAP - 2}">{escape(words)}</tspan>' if words else ""


def _spans(details: list[Detail], indent: bool = False) -> str:
    spans = []
    for index, detail in enumerate(details):
        marked = ' class="marked"' * detail.marked
        gap = f' dx="{GAP}"' if index or indent else ""
        spans.append(f"<tspan{gap}{marked}>{escape(detail.text)}</tspan>")
    return "".join(spans)
