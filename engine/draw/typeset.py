"""Break the words of each box into lines, and find its size."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from engine.draw.scene import Box, Detail, Form, Scene
from engine.draw.text import BOLD, shortened, width

# Font sizes, as picture.css has them, and lengths in pixels.
TITLE, SMALL = 15, 13
TITLE_HEIGHT, LINE_HEIGHT, VALUE_HEIGHT = 25, 16, 17
PADDING, GAP = 11, 10
_LEAST_WIDTH = 64
_LEAST_NAME = 76
_INLET = 40  # for an arrow's head and the operand's name
_LONGEST = 250


Pane = tuple[int, int]  # the width and height in which a picture should be legible
HALF_PAGE, WHOLE_PAGE = (460, 300), (680, 540)  # on a 1280x720 screen

_LONG_DIM = re.compile(r"\b([^\W\d]\w{4})\w{3,}\b(?!\[)")
_WORDY_DIM = re.compile(r"(?:(?<=\[)|(?<=, ))[^][,]{8,}(?=[],])")


class Style(NamedTuple):
    room: float  # for a line; a detail that is longer gets a line to itself
    row_gap: float
    names: bool = True
    flat: bool = False  # a box is one line, which ends with its value


SCROLLED = Style(220, 24)
STYLES = (  # the most detailed first
    Style(300, 20),
    Style(190, 24),
    Style(110, 26),
    Style(90, 26, names=False),
    Style(330, 16, flat=True),
    Style(300, 15, names=False, flat=True),
    Style(150, 15, names=False, flat=True),
)


@dataclass(frozen=True)
class Block:
    """A box's words, ready to be written."""

    title: str
    name: str
    inline: list[Detail]  # on the title's line
    result: str  # the value, if it ends the title's line
    lines: list[list[Detail]]
    values: list[str]
    width: float

    @property
    def height(self) -> float:
        return TITLE_HEIGHT + LINE_HEIGHT * len(self.lines) + 2 * bool(self.lines)

    @property
    def value_widths(self) -> list[float]:
        return [width(value, SMALL) + GAP for value in self.values]


def footprint(blocks: Sequence[Block]) -> tuple[float, float]:
    """The width and height of a place that each of `blocks` can take, with its values."""
    wide = max(max(block.width, sum(block.value_widths)) for block in blocks)
    below = VALUE_HEIGHT * any(block.values for block in blocks)
    return wide, max(block.height for block in blocks) + below


def typeset(scene: Scene, style: Style) -> dict[str, Block]:
    arrivals = Counter(arrow.target for arrow in scene.arrows)
    return {key: _block(box, style, arrivals[key]) for key, box in scene.boxes.items()}


def _block(box: Box, style: Style, arrivals: int) -> Block:
    size = SMALL if box.form is Form.NOTE else TITLE * BOLD
    title = shortened(box.title, size, _LONGEST, keep_end=box.form is not Form.OP)
    longest = max(style.room, _LONGEST * 0.8)
    details = [d._replace(text=shortened(d.text, SMALL, longest)) for d in box.details]
    values = [_fitted(value, max(style.room, _LONGEST / 2)) for value in box.values]
    room = max([style.room, *map(_detail_width, details)])
    lines = _broken(details, room)
    inline = lines.pop() if style.flat and len(lines) == 1 else []
    result = f"→ {values.pop()}".replace("→ =", "=") if style.flat and len(values) == 1 else ""
    head = width(title, size) + sum(GAP + _detail_width(each) for each in inline)
    head += GAP + width(result, SMALL) if result else 0
    if box.node is None:  # then the name is a word of ours, such as "input"
        name = shortened(box.name, SMALL, _LONGEST)
    else:
        name = shortened(
            box.name * style.names, SMALL, max(room - head, _LEAST_NAME), keep_end=True
        )
    head += GAP + width(name, SMALL) if name else 0
    widest = max([head, *map(_line_width, lines)]) + 2 * PADDING
    least = max(_LEAST_WIDTH, min(_INLET * arrivals, _LONGEST))
    return Block(title, name, inline, result, lines, values, max(widest, least))


def _fitted(value: str, room: float) -> str:
    """In a shape that is too long, names give way first and then whole dims, so the rank stays."""
    if width(value, SMALL) > room:
        value = _LONG_DIM.sub(r"\1…", value)
    for dim in sorted(_WORDY_DIM.findall(value), key=len, reverse=True):
        if width(value, SMALL) > _LONGEST:
            value = value.replace(dim, "…", 1)
    return shortened(value, SMALL, _LONGEST)


def _broken(details: list[Detail], room: float) -> list[list[Detail]]:
    lines: list[list[Detail]] = []
    for detail in details:
        if lines and _line_width([*lines[-1], detail]) <= room:
            lines[-1].append(detail)
        else:
            lines.append([detail])
    return lines


def _detail_width(detail: Detail) -> float:
    return width(detail.text, SMALL * BOLD if detail.marked else SMALL)


def _line_width(line: list[Detail]) -> float:
    return sum(map(_detail_width, line)) + GAP * (len(line) - 1)
