"""One offline HTML file in which every step can be paged through."""

from __future__ import annotations

import base64
import gzip
from pathlib import Path
from string import Template

from engine import Stepper
from engine.costs import Measurement
from engine.diff import Comparison
from engine.draw import step_picture
from engine.stepping import Fork
from onnxstep.markup import assets
from onnxstep.markup.elements import Html, escape
from onnxstep.report import contents, pages

_PLAIN_BYTES = 2**21  # more than this is packed, to about a tenth


def write_report(
    stepper: Stepper,
    title: str,
    comparison: Comparison | None = None,
    measured: Measurement | None = None,
) -> str:
    """The current branch, and the steps that were left out because they differ."""
    entries, fork = contents.entries(stepper), Fork.at(stepper.steps[0])
    written = [
        pages.step(each, step_picture(fork.goto(each.step), each.step.patch)) for each in entries
    ]
    is_compared = comparison and comparison.last is contents.last_step(stepper, entries)
    summary = (
        pages.compared(comparison)
        if comparison and is_compared
        else pages.summary(stepper, entries, measured)
    )
    return Template(_read("page.html")).substitute(
        title=escape(title),
        css=assets.panes_css() + assets.markup_css() + _read("report.css"),
        script=assets.panes_script() + _read("report.js"),
        index=pages.index(entries),
        summary=summary,
        steps=_packed(written),
    )


def _packed(steps: list[Html]) -> str:
    data = "\0".join(steps).encode()
    if len(data) <= _PLAIN_BYTES:
        return "\n".join(steps)
    packed = base64.b64encode(gzip.compress(data, compresslevel=6, mtime=0)).decode()
    return f'<script id="packed" type="application/gzip">{packed}</script>'


def _read(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")
