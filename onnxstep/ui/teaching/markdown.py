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

_BOX = re.compile(r"\[\s*([xX]?)\s*\](?!:)\s*(\S.*)", re.DOTALL)
_MARKERS = re.compile(r"^[\s#>*+-]*")
_CODE_OR_COMMENT = re.compile(r"(`+).*?\1|(?P<comment> *<!--.*?-->)", re.DOTALL)
_STEPS = ("steps", "step")
_FORMULA_LINES = 4
_FULL_LINE = 50  # letters


class Line(NamedTuple):
    where: str
    text: str

    def remark(self, problem: str) -> str:
        return f"{self.where}: {problem}"

    def error(self, problem: str) -> BadInput:
        return BadInput(self.remark(problem))


class Block(NamedTuple):
    kind: str  # h1, h2, steps, choices or prose
    node: SyntaxTreeNode
    lines: list[Line]
    title: str = ""
    choices: tuple[Choice, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines).strip("\n")

    def lines_of(self, inner: SyntaxTreeNode) -> list[Line]:
        assert self.node.map and inner.map
        return self.lines[inner.map[0] - self.node.map[0] : inner.map[1] - self.node.map[0]]


def blocks(lines: list[Line]) -> Iterator[Block]:
    for block in _parsed(_without_comments(list(map(_with_plain_spaces, lines)))):
        node = block.node
        for inner in node.walk():
            _refuse_what_cannot_work(block, inner)
        if node.type == "heading" and node.tag in ("h1", "h2"):
            yield block._replace(kind=node.tag, title=node.children[0].content)
        elif _is_steps(node):
            yield block._replace(kind="steps", lines=block.lines[1:-1])
        elif node.type.endswith("_list") and any(map(_is_plainly_a_choice, node.children)):
            choices = tuple(_choice(block, item) for item in node.children)
            yield block._replace(kind="choices", choices=choices)
        else:
            _refuse_near_misses(block)
            yield block


def question_in(markdown: str) -> str:
    """The last paragraph with all that follows it, and any short formula before it."""
    found = list(_parsed([Line("", text) for text in markdown.splitlines()]))
    last = max((i for i, each in enumerate(found) if each.node.type == "paragraph"), default=0)
    fences = (each for each in found[:last] if each.node.type == "fence")
    formulas = [each for each in fences if each.node.content.count("\n") <= _FORMULA_LINES]
    return "\n\n".join(each.text for each in (*formulas, *found[last:]))


def _parsed(lines: list[Line]) -> Iterator[Block]:
    tokens = MarkdownIt("commonmark").parse("\n".join(line.text for line in lines))
    for node in SyntaxTreeNode(tokens).children:
        assert node.map
        yield Block("prose", node, lines[slice(*node.map)])


def _with_plain_spaces(line: Line) -> Line:
    """Some keyboards put a no-break space after "#", and Markdown takes that for a letter."""
    return line._replace(text=_MARKERS.sub(lambda m: re.sub(r"[^\S\t]", " ", m[0]), line.text))


def _without_comments(lines: list[Line]) -> list[Line]:
    def line_breaks_of_a_comment(found: re.Match[str]) -> str:
        return "\n" * found[0].count("\n") if found["comment"] else found[0]

    left: dict[Line, str] = {}
    for block in _parsed(lines):
        for node in block.node.walk():
            has_html = any(each.type == "html_inline" for each in node.walk())
            if node.type == "html_block" or (node.type == "inline" and has_html):
                own = block.lines_of(node)
                text = "\n".join(line.text for line in own)
                text = _CODE_OR_COMMENT.sub(line_breaks_of_a_comment, text)
                left.update(zip(own, text.split("\n"), strict=True))
    kept = (line for line in lines if left.get(line, "not HTML").strip())
    return [line._replace(text=left.get(line, line.text)) for line in kept]


def _is_steps(node: SyntaxTreeNode) -> bool:
    return node.type == "fence" and node.info.strip().lower() in _STEPS


def _box_of(item: SyntaxTreeNode) -> re.Match[str] | None:
    """`[x](url)` is a link, and no box."""
    if not (item.children and item.children[0].type == "paragraph"):
        return None
    inline = item.children[0].children[0]
    return _BOX.fullmatch(inline.content) if inline.children[0].type == "text" else None


def _is_plainly_a_choice(item: SyntaxTreeNode) -> bool:
    """`[x][0]` may be an index."""
    box = _box_of(item)
    return bool(box and not box.string[box.string.index("]") :].startswith(("][", "](")))


def _choice(block: Block, item: SyntaxTreeNode) -> Choice:
    lines = block.lines_of(item)
    if not (box := _box_of(item)):
        raise lines[0].error('start every choice with "[ ]", and the right one with "[x]".')
    text, *below = (each.strip() for each in box[2].split("\n"))
    while below and _is_wrapped(text, below):
        text += " " + below.pop(0)
    rest = lines[len(block.lines_of(item.children[0])) - len(below) :]
    if inner := next(_boxes_among(block, item, rest), None):
        raise inner.error("indent all choices alike. This one is inside the choice above it.")
    feedback = textwrap.dedent("\n".join(line.text for line in rest)).strip()
    return Choice(text, bool(box[1]), re.sub(r"(?<=\S)\n\s*?(?=\w)", _rejoined, feedback))


def _is_wrapped(choice: str, below: list[str]) -> bool:
    """Whether the next line goes on with the choice. Feedback is a sentence of its own."""
    if choice.endswith((".", "?", "!")) or len(choice.split()) < 3:
        return False
    is_no_sentence = len(choice) >= _FULL_LINE and not re.search(r"[.?!]", "".join(below))
    is_open = choice.endswith(",") or choice.count("`") % 2 == 1
    return below[0][:1].islower() or is_open or is_no_sentence


def _rejoined(gap: re.Match[str]) -> str:
    return gap[0] if gap[0].count("\n") > 1 else " "


def _boxes_among(block: Block, node: SyntaxTreeNode, lines: list[Line]) -> Iterator[Line]:
    """The lines that would be choices if they were items of a list at the left margin."""
    for line in _outside_fences(block, node, lines):
        text = re.sub(r"^[\s>]*(?:[-*+]|\d+[.)])?\s*", "", line.text)
        if (box := _BOX.fullmatch(text)) and not box[2].startswith(("(", "[")):
            yield line


def _outside_fences(block: Block, node: SyntaxTreeNode, lines: list[Line]) -> list[Line]:
    fences = (each for each in node.walk() if each.type == "fence")
    code = {line for fence in fences for line in block.lines_of(fence)}
    return [line for line in lines if line not in code]


def _refuse_what_cannot_work(block: Block, node: SyntaxTreeNode) -> None:
    if node.type == "inline" and any(each.type == "image" for each in node.walk()):
        where = next(line for line in block.lines_of(node) if "![" in line.text)
        raise where.error("a lesson cannot hold images; the stepper draws its pictures.")
    if node.type != "fence":
        return
    opening, *rest = block.lines_of(node)
    # Markdown ends a block at the next bare fence, even if that was meant for a later block.
    texts = [line.text.lstrip(" >\t") for line in rest]
    swallowed = (node.markup, "## ") if _is_steps(node) else node.markup
    if texts[-1:] != [t for t in texts if t.startswith(swallowed)] or not texts:
        raise opening.error(f"this block is never closed with {node.markup}.")
    if node is not block.node and _is_steps(node):
        raise opening.error("start a steps block at the left margin, or it never runs.")


def _refuse_near_misses(block: Block) -> None:
    """As text, a choice would show the class the answer, and a heading would join two parts."""
    if line := next(_boxes_among(block, block.node, block.lines), None):
        raise line.error('start a choice at the left margin, as "- [ ] An answer".')
    for line in _outside_fences(block, block.node, block.lines):
        if re.match(r" {0,3}##[^\s#]", line.text):
            raise line.error('a heading needs a space after "##".')
