"""The colours. Orange against blue stays distinct in every common kind of colour blindness."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

PALETTE = {  # name: (light, dark)
    "paper": ("#ffffff", "#12161d"),
    "ink": ("#1b2230", "#eef1f6"),
    "muted": ("#535d6e", "#aab3c2"),
    "wire": ("#7d8798", "#7f8a9c"),
    "border": ("#ccd2dc", "#39414f"),
    "box": ("#f3f5f8", "#222934"),
    "removed": ("#b34700", "#ffa24d"),
    "removed-fill": ("#fff0e2", "#3a2511"),
    "added": ("#0a5fc2", "#6fb8ff"),
    "added-fill": ("#e3f0ff", "#112c4a"),
    "heat1": ("#e6f1fc", "#1a2a3d"),
    "heat2": ("#bfdcf7", "#1c3d61"),
    "heat3": ("#8fc1f0", "#1d5288"),
    "open": ("#7a3db8", "#cfa6ff"),
    "open-fill": ("#f4ecfd", "#2d2142"),
}


def light(name: str) -> str:
    return PALETTE[name][0]


def page_css() -> str:
    """For pictures inside a page: the colours follow the page's `color-scheme`."""
    colours = "".join(f"--{name}: light-dark({a}, {b});" for name, (a, b) in PALETTE.items())
    return f":root, :host {{{colours}}}\n{_css()}"


def file_css() -> str:
    """For an SVG file: plain colours, as drawing programs know no CSS variables."""
    return re.sub(r"var\(--([\w-]+)\)", lambda found: light(found[1]), _css())


@cache
def _css() -> str:
    return Path(__file__).with_name("picture.css").read_text(encoding="utf-8")
