"""A lesson's Markdown as blocks. What a writer plainly meant otherwise is reported, not misread."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from engine import BadInput
from onnxstep.ui.teaching.lesson import Choice

_BOX = re.compile(r"\[\s*([xX]?)\s*\]\s*(?![(\[:])(\S.*)")
_BULLET = re.compile(r"[\s>]*(?:[-*+]|\d+[.)])?\s*")
_STEPS = ("steps", "step")


class Line(NamedTuple):
    where: str
    text: str

    def error(self, problem: str) -> BadInput:
        return BadInput(f"{self.where}: {problem}")


class Block(NamedTuple):
    kind: str  # h1, h2, steps, choices or prose
    lines: list[Line]
    title: str = ""
    choices: tuple[Choice, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines).strip("\n")


def blocks(lines: list[Line]) -> Iterator[Block]:
    tokens = MarkdownIt("commonmark").parse("\n".join(line.text for line in lines))
    for node in SyntaxTreeNode(tokens).children:
        own = _lines_of(node, lines)
        for inner in node.walk():
            _refuse_what_cannot_work(inner, lines, is_nested=inner is not node)
        if node.type == "heading" and node.tag in ("h1", "h2"):
            yield Block(node.tag, own, node.children[0].content)
        elif _is_steps(node):
            yield Block("steps", own[1:-1])
        elif node.type.endswith("_list") and any(_box_of(each, lines) for each in node.children):
            yield Block("choices", own, choices=tuple(_choice(i, lines) for i in node.children))
        else:
            _refuse_near_misses(node, lines)
            yield Block("prose", own)


def _lines_of(node: SyntaxTreeNode, lines: list[Line]) -> list[Line]:
    return lines[slice(*node.map)] if node.map else []


def _is_steps(node: SyntaxTreeNode) -> bool:
    return node.type == "fence" and node.info.strip().lower() in _STEPS


def _box_in(line: Line) -> re.Match[str] | None:
    return _BOX.fullmatch(_BULLET.sub("", line.text, count=1))


def _box_of(item: SyntaxTreeNode, lines: list[Line]) -> re.Match[str] | None:
    return _box_in(_lines_of(item, lines)[0])


def _choice(item: SyntaxTreeNode, lines: list[Line]) -> Choice:
    first, *rest = _lines_of(item, lines)
    if not (box := _box_in(first)):
        raise first.error('start every choice with "[ ]", and the right one with "[x]".')
    if inner := next(filter(_box_in, rest), None):
        raise inner.error("indent all choices alike. This one is inside the choice above it.")
    feedback = textwrap.dedent("\n".join(line.text for line in rest)).strip()
    return Choice(box[2], bool(box[1]), re.sub(r"(?<=\S)\n\s*?(?=\w)", _rejoined, feedback))


def _rejoined(gap: re.Match[str]) -> str:
    return gap[0] if gap[0].count("\n") > 1 else " "


def _refuse_what_cannot_work(node: SyntaxTreeNode, lines: list[Line], is_nested: bool) -> None:
    if node.type == "inline" and any(each.type == "image" for each in node.walk()):
        where = next(line for line in _lines_of(node, lines) if "![" in line.text)
        raise where.error("a lesson cannot hold images; the stepper draws its pictures.")
    if node.type != "fence":
        return
    opening, *rest = _lines_of(node, lines)
    # Markdown ends a block at the next bare fence, even if that was meant for a later block.
    texts = [line.text.lstrip(" >\t") for line in rest]
    swallowed = (node.markup, "## ") if _is_steps(node) else node.markup
    if texts[-1:] != [t for t in texts if t.startswith(swallowed)] or not texts:
        raise opening.error(f"this block is never closed with {node.markup}.")
    if is_nested and _is_steps(node):
        raise opening.error("start a steps block at the left margin, or it never runs.")


def _refuse_near_misses(node: SyntaxTreeNode, lines: list[Line]) -> None:
    """As text, a choice would show the class the answer, and a heading would join two parts."""
    fences = (each for each in node.walk() if each.type == "fence")
    code = {line for fence in fences for line in _lines_of(fence, lines)}
    for line in _lines_of(node, lines):
        if line not in code and _box_in(line):
            raise line.error('start a choice at the left margin, as "- [ ] An answer".')
        if line not in code and re.match(r" {0,3}##[^\s#]", line.text):
            raise line.error('a heading needs a space after "##".')
