"""Write a laid-out scene as SVG. Its classes get their looks from picture.css."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from engine.draw.layout import Layout, Point, Rect
from engine.draw.routes import HEAD, value_centres
from engine.draw.scene import Arrow, Box, Form, Role, Scene
from engine.draw.text import legible
from engine.draw.typeset import GAP, LINE_HEIGHT, TITLE_HEIGHT, VALUE_HEIGHT, Block

# Strokes around the centre of a badge: a role is never told by its colour alone.
_SIGNS = {
    Role.REMOVED: "m-4 0h8",
    Role.ADDED: "m-4 0h8m-4 -4v8",
    Role.FAILED: "m-3 -3l6 6m0 -6l-6 6",
    Role.OPEN: "m-2 -3l5 3l-5 3z",
}


def elements(
    scene: Scene, layout: Layout, blocks: dict[str, Block], routes: dict[Arrow, list[Point]]
) -> Iterator[str]:
    frames = dict.fromkeys(frame for box in scene.boxes.values() for frame in box.frames)
    for frame in frames:
        yield f'<g class="frame">{_rect(layout.frames[frame.key], 10)}</g>'
    for arrow, points in routes.items():
        yield _arrow(arrow, points)
    for frame in frames:
        rect = layout.frames[frame.key]
        yield text(rect.left + 9, rect.top + 15, frame.title, "frame-title")
    for key, box in scene.boxes.items():
        yield _box(box, blocks[key], layout.boxes[key])


def text(x: float, y: float, words: str, classes: str) -> str:
    return f'<text class="{classes}" x="{x:.0f}" y="{y:.0f}">{escape(legible(words))}</text>'


def _rect(rect: Rect, radius: float, shift: float = 0) -> str:
    place = f'x="{rect.left + shift:.0f}" y="{rect.top - shift:.0f}"'
    size = f'width="{rect.right - rect.left:.0f}" height="{rect.bottom - rect.top:.0f}"'
    return f'<rect {place} {size} rx="{radius:.0f}"/>'


def _arrow(arrow: Arrow, points: list[Point]) -> str:
    start, *rest = (f"{x:.0f} {y:.0f}" for x, y in points)
    x, y = points[-1]
    operand = text(x + 6, y + 3, arrow.operand, "operand") if arrow.operand else ""
    return (
        f'<g class="arrow {arrow.role}"><path d="M{start}C{" ".join(rest)}"/>'
        f'<path class="head" d="M{rest[-1]}h4l-4 {HEAD}l-4 -{HEAD}z"/>{operand}</g>'
    )


def _box(box: Box, block: Block, rect: Rect) -> str:
    said = f"{box.role} " if box.role in _SIGNS and box.role is not Role.OPEN else ""
    parts = [f"<title>{escape(legible(said + (box.tooltip or box.title)))}</title>"]
    if box.form is Form.STACK:
        parts.append(_rect(rect, 6, shift=4))
    parts.append(_rect(rect, TITLE_HEIGHT / 2 if box.form is Form.TERMINAL else 6))
    parts += _words(block, rect)
    for x, value in zip(value_centres(rect, block), block.values, strict=True):
        parts.append(text(x, rect.bottom + VALUE_HEIGHT - 3, value, "value"))
    if box.more_above:
        parts.append(f'<path class="more" d="M{rect.right - 9:.0f} {rect.top - 3:.0f}v-10"/>')
    if box.more_below:
        x = rect.right - 9 if block.values else rect.middle
        crowded = sum(block.value_widths) > rect.right - rect.left - 18
        way = f"{rect.right + 3:.0f} {rect.bottom - 3:.0f}l7 7"
        way = way if crowded else f"{x:.0f} {rect.bottom + 3:.0f}v10"
        parts.append(f'<path class="more" d="M{way}"/>')
    if box.role in _SIGNS:
        x, y = round(rect.left), round(rect.top + 2)
        parts.append(f'<circle class="badge" cx="{x}" cy="{y}" r="8.5"/>')
        parts.append(f'<path class="sign" d="M{x} {y}{_SIGNS[box.role]}"/>')
    node = "" if box.node is None else f' data-node="{box.node}"'
    return f'<g class="node {box.form} {box.role}"{node}>{"".join(parts)}</g>'


def _words(block: Block, rect: Rect) -> Iterator[str]:
    x, y = rect.middle, (rect.top + rect.bottom - block.height) / 2 + 18
    name = f'<tspan class="name" dx="{GAP // 2}">{escape(block.name)}</tspan>' * bool(block.name)
    yield f'<text class="title" x="{x:.0f}" y="{y:.0f}">{escape(block.title)}{name}</text>'
    for row, line in enumerate(block.lines, 1):
        spans = []
        for index, detail in enumerate(line):
            gap, marked = f' dx="{GAP}"' * (index > 0), ' class="marked"' * detail.marked
            spans.append(f"<tspan{gap}{marked}>{escape(detail.text)}</tspan>")
        yield f'<text x="{x:.0f}" y="{y + row * LINE_HEIGHT + 1:.0f}">{"".join(spans)}</text>'
