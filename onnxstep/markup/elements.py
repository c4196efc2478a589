"""HTML in which text from a model or a user stays text. The page and the report share it."""

import html
from collections.abc import Iterable, Sequence

from engine import Verdict
from onnxstep.wording.terminal import printable

_SHORT_CELL = 16  # letters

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
    lines += [tag("tr", *map(_cell, row)) for row in rows]
    return tag("table", *lines, kind="facts")


def _cell(content: object) -> Html:
    """A number or a word is not broken in the middle, however narrow its column."""
    return tag("td", content, kind="short" * (len(str(content)) <= _SHORT_CELL))


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def megabytes(size: int) -> str:
    return f"{size / 2**30:.3g} GB" if size >= 1000 * 2**20 else f"{size / 2**20:.3g} MB"


def rounded(number: int) -> str:
    for size, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
        if abs(number) >= size:
            return f"{number / size:.4g}\N{NO-BREAK SPACE}{prefix}"
    return f"{number:,}"


def percent(before: int, after: int) -> str:
    if before == after or not before:
        return "same" if before == after else "new"
    share = 100 * abs(after - before) / before
    if share < 0.1:
        return "nearly the same"
    amount = f"{share:.1f}" if share < 10 else f"{share:.0f}"
    return f"{'+' if after > before else '−'}{amount}%"
