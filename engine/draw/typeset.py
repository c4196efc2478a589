"""Break the words of a box into lines, and find its size."""

from __future__ import annotations

from dataclasses import dataclass

from engine.draw.scene import Box, Detail, Form
from engine.draw.text import BOLD, shortened, width

# Font sizes, as picture.css has them, and lengths in pixels.
TITLE, SMALL = 15, 13
TITLE_HEIGHT, LINE_HEIGHT, VALUE_HEIGHT = 26, 16, 16
PADDING, GAP = 12, 12
_LEAST_WIDTH = 70
_LEAST_NAME = 64
_LONGEST = 260


@dataclass(frozen=True)
class Block:
    """A box's words, ready to be written."""

    title: str
    name: str
    lines: list[list[Detail]]
    values: list[str]
    width: float

    @property
    def height(self) -> float:
        return TITLE_HEIGHT + LINE_HEIGHT * len(self.lines) + 2 * bool(self.lines)

    @property
    def value_widths(self) -> list[float]:
        return [width(value, SMALL) + GAP for value in self.values]


def typeset(box: Box, room: float) -> Block:
    """Lines are broken to stay within `room`; one detail that is longer gets a line to itself."""
    size = SMALL if box.form is Form.NOTE else TITLE * BOLD
    title = shortened(box.title, size, _LONGEST, keep_end=box.form is not Form.OP)
    details = [d._replace(text=shortened(d.text, SMALL, _LONGEST)) for d in box.details]
    room = max([room, *map(detail_width, details)])
    lines: list[list[Detail]] = []
    for detail in details:
        if lines and line_width([*lines[-1], detail]) <= room:
            lines[-1].append(detail)
        else:
            lines.append([detail])
    head = width(title, size)
    name_room = max(room - head - GAP, _LEAST_NAME) if box.node is not None else _LONGEST
    name = shortened(box.name, SMALL, name_room, keep_end=True)
    head += width(name, SMALL) + GAP / 2 if name else 0
    widest = max([head, *map(line_width, lines)]) + 2 * PADDING
    values = [shortened(value, SMALL, _LONGEST) for value in box.values]
    return Block(title, name, lines, values, max(widest, _LEAST_WIDTH))


def detail_width(detail: Detail) -> float:
    return width(detail.text, SMALL * BOLD if detail.marked else SMALL)


def line_width(line: list[Detail]) -> float:
    return sum(map(detail_width, line)) + GAP * (len(line) - 1)
