"""HTML in which text from a model or a user stays text. The page and the report share it."""

import html
from collections.abc import Iterable, Sequence

from engine import Verdict
from onnxstep.wording.terminal import printable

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


def table_of(rows: Iterable[Sequence[object]], head: Sequence[object] = ()) -> Html:
    lines = [tag("tr", *(tag("th", cell) for cell in head))] if head else []
    lines += [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    return tag("table", *lines, kind="facts")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def megabytes(size: int) -> str:
    return f"{size / 2**30:.3g} GB" if size >= 1000 * 2**20 else f"{size / 2**20:.3g} MB"
