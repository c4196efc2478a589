"""Markdown that is valid, but was likely meant as steps, choices or a rule between paragraphs.

It may be meant as it is, so the lesson opens, and the page names the line.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches

from markdown_it.tree import SyntaxTreeNode

from onnxstep.ui.teaching.markdown import Block

_MARKED = re.compile(r"[\s>]*(?:[-*+•◦▪–—]|\(?\w[.)])?\s*(\([ xX*✓]?\)|\[[ xX*✓✔]?\]|[☐☑☒✓✔])\s")
_LETTERED = re.compile(r"[\s>]*(?:[•◦▪]|\(?[a-iA-I][.)])\s")
_AS_CHOICES = 'this is shown as text. For a question, write each choice as "- [ ]" or "- [x]".'


def slips(found: list[Block], is_step: Callable[[str], bool]) -> Iterator[str]:
    has_hashes = any(block.node.markup == "##" for block in found)
    for block in found:
        if block.kind == "h2" and block.node.markup == "-":
            if has_hashes or len(block.lines) > 2 or block.title.endswith((".", "*", ":")):
                yield block.lines[-1].remark(
                    '"---" right under text makes that text a heading, which starts a new part. '
                    'Put an empty line above it, or write a heading as "## Title".'
                )
        elif block.kind in ("prose", "choices"):
            for node in block.node.walk():
                if problem := _as_steps(node, is_step):
                    yield block.lines_of(node)[0].remark(problem)
        if block.kind == "prose":
            yield from _as_choices(block)


def _as_steps(node: SyntaxTreeNode, is_step: Callable[[str], bool]) -> str:
    if node.type == "html_block" and node.content.lstrip().startswith("<!--"):
        return 'this comment is never closed with "-->", so it is shown.'
    if node.type not in ("fence", "code_block"):
        return ""
    lines = [line.strip() for line in node.content.splitlines() if line.strip(" `~")]
    are_steps, tag = bool(lines) and all(map(is_step, lines)), node.info.strip().lower()
    if node.type == "code_block":
        is_meant = are_steps or any(re.match(r"[`~]{3,}\s*step", line) for line in lines)
        return "indented steps never run. Start a ```steps block at the left margin." * is_meant
    if get_close_matches(tag.partition(" ")[0], ["steps"], cutoff=0.7) or (
        are_steps and tag != "text"
    ):
        return "this block never runs. Open it with ```steps, or with ```text to only show it."
    return ""


def _as_choices(block: Block) -> Iterator[str]:
    paragraphs = (node for node in block.node.walk() if node.type == "paragraph")
    lines = [line for node in paragraphs for line in block.lines_of(node)]
    marked = [line for line in lines if _MARKED.match(line.text)]
    lettered = [line for line in lines if _LETTERED.match(line.text)]
    if marked or len(lettered) > 1:
        yield (marked or lettered)[0].remark(_AS_CHOICES)
