"""Show text from a model or a user as text.

Streamlit reads markdown in nearly every string, which would fetch `![](url)` and mangle `__init__`.
"""

import re
from collections.abc import Iterable, Sequence

import streamlit as st

from onnxstep.markup.elements import VERDICT_SIGNS as VERDICT_SIGNS
from onnxstep.markup.elements import Html as Html
from onnxstep.markup.elements import badge as badge
from onnxstep.markup.elements import code as code
from onnxstep.markup.elements import count as count
from onnxstep.markup.elements import escape as escape
from onnxstep.markup.elements import table_of as table_of
from onnxstep.markup.elements import tag as tag
from onnxstep.wording.terminal import printable


def label(text: object) -> str:
    """For a widget's label or help: a code span, the one place where markdown changes nothing."""
    line = " ".join(printable(text).split("\n"))
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"


def say(*content: object) -> None:
    st.html(tag("p", *content, kind="said"))


def caption(*content: object) -> None:
    st.html(tag("p", *content, kind="said faint"))


def pending(*content: object) -> None:
    """Stands in for the result of a background task. The page watches while one is shown."""
    st.html(tag("p", *content, kind="said faint awaiting"))


def folded(summary: object, *content: object) -> None:
    st.html(
        tag("details", tag("summary", summary), tag("p", *content, kind="said"), kind="fold faint")
    )


def error(*content: object) -> None:
    _alert("error", content)


def warning(*content: object) -> None:
    _alert("warning", content)


def info(*content: object) -> None:
    _alert("info", content)


def success(*content: object) -> None:
    _alert("success", content)


def table(rows: Iterable[Sequence[object]], head: Sequence[object] = ()) -> None:
    st.html(table_of(rows, head))


def _alert(kind: str, content: Sequence[object]) -> None:
    role = "alert" if kind in ("error", "warning") else "status"
    st.html(f'<div role="{role}" class="notice {kind}">{"".join(map(escape, content))}</div>')
