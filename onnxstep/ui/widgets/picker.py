"""A list to pick from. However many rows it has, Streamlit sees one element."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from onnxstep.ui.widgets.components import mount
from onnxstep.wording.terminal import printable


class Row(NamedTuple):
    id: str
    title: str
    detail: str = ""
    lead: str = ""
    kind: str = ""  # a class from style.css
    hint: str = ""
    current: bool = False
    closable: bool = False
    note: str = ""  # a second line
    ticked: bool | None = None  # None: the row is no checkbox


def picker(
    key: str,
    rows: Sequence[Row],
    on_pick: Callable[[str], object],
    search: str | None = None,
    on_search: Callable[[str], object] = str,
    hint: str = "",
    on_close: Callable[[str], object] = str,
) -> None:
    """With `search`, the list has a search box which holds that text."""

    def obey(command: dict[str, Any]) -> None:
        if "pick" in command:
            on_pick(command["pick"])
        elif "close" in command:
            on_close(command["close"])
        else:
            on_search(command["search"])

    shown = [
        row._asdict()
        | {name: printable(getattr(row, name)) for name in ("title", "detail", "note")}
        for row in rows
    ]
    mount("picker", key, {"rows": shown, "search": search, "hint": hint}, obey)
