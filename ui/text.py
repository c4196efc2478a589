"""Show text from a model or a user as text.

Streamlit reads markdown in nearly every string, which would fetch `![](url)` and mangle `__init__`.
"""

import html
import re
from collections.abc import Iterable, Sequence

import streamlit as st

from engine import Verdict
from ui.terminal import printable

VERDICT_SIGNS = {
    Verdict.IDENTICAL: "=",
    Verdict.ROUNDING: "≈",
    Verdict.DIFFERS: "≠",
    Verdict.UNCHECKED: "?",
}


class Html(str):
    """Markup that is safe as it is. `escape`, and so every function here, lets it through."""


def escape(text: object) -> Html:
    return text if isinstance(text, Html) else Html(html.escape(printable(text)))


def tag(name: str, *content: object, kind: str = "") -> Html:
    """An element around escaped content. `kind` is a class from style.css."""
    return Html(f'<{name} class="{kind}">{"".join(map(escape, content))}</{name}>')


def code(text: object) -> Html:
    return tag("code", text)


def badge(verdict: Verdict) -> Html:
    """A verdict, told by its sign and word as well as by its colour."""
    return tag("span", f"{VERDICT_SIGNS[verdict]} {verdict}", kind=f"verdict {verdict}")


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


def table_of(rows: Iterable[Sequence[object]], head: Sequence[object] = ()) -> Html:
    lines = [tag("tr", *(tag("th", cell) for cell in head))] if head else []
    lines += [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    return tag("table", *lines, kind="facts")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _alert(kind: str, content: Sequence[object]) -> None:
    role = "alert" if kind in ("error", "warning") else "status"
    st.html(f'<div role="{role}" class="notice {kind}">{"".join(map(escape, content))}</div>')
