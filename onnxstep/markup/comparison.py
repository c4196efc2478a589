"""The summary of a comparison, as HTML for the Compare page, the report and notebooks."""

from __future__ import annotations

import base64
import math
from collections.abc import Callable

from engine import Verdict
from engine.diff import Comparison, Finding
from onnxstep.markup.elements import Html, badge, code, count, table_of, tag
from onnxstep.wording.comparing import (
    Kind,
    culprit_line,
    cure,
    error_text,
    kinds,
    notes,
    place,
    places,
)

Link = Callable[[Finding, object], object]  # makes a text lead to a step

_MOST_FAULTS = 5
_MOST_RANKED = 8
_FIRST_DIFFERENCES = 6
_WIDTH, _HEIGHT, _LEFT, _BOTTOM = 640, 170, 44, 24
_PLOT_STYLE = (  # for a light page and a dark one
    "text { font: 11px sans-serif; fill: #7b8491 } .grid { stroke: #7b849150 }"
    ".own { fill: #2b86c0 } .differs { fill: #d55e00 }"
    "polyline { fill: none; stroke: #7b8491; stroke-width: 1.6 }"
)


def summary(comparison: Comparison, link: Link = lambda _, text: text) -> Html:
    parts = [headline(comparison), *faults(comparison, link)]
    if comparison.is_lossy:
        parts += [plot(comparison), ranking(comparison, link)]
    return tag("div", *parts, kinds_table(comparison, link), outside(comparison), kind="comparison")


def headline(comparison: Comparison) -> Html:
    outputs, parts = comparison.outputs, []
    if comparison.pairing:
        nodes = f"{comparison.a.node_count:,} → {count(comparison.b.node_count, 'node')}"
        steps = count(len(comparison.findings), "step")
        parts.append(tag("h2", f"{nodes} in {steps} ", badge(comparison.verdict)))
    said = tag("span", outputs.reason, kind="said")
    parts.append(tag("p", tag("b", "The outputs "), badge(outputs.verdict), " ", said))
    if first := culprit_line(comparison):
        parts.append(tag("p", first))
    if comparison.passes_at_fault and comparison.verdict is Verdict.DIFFERS:
        words, what = cure(comparison)
        parts.append(tag("p", f"{words} ", code(what)))
    return tag("div", *parts)


def faults(comparison: Comparison, link: Link) -> list[Html]:
    return [fault(each, link) for each in comparison.differing[:_MOST_FAULTS]]


def fault(finding: Finding, link: Link = lambda _, text: text) -> Html:
    title = link(finding, f"Step {finding.step.number}: {finding.name}")
    error = "" if finding.error is None else f", relative error {error_text(finding.error)}"
    items = (tag("li", text) for text in (finding.step.outcome.reason, *notes(finding)))
    where = tag("p", tag("b", title), f" {places(finding)}{error} ", badge(finding.verdict))
    return tag("div", where, tag("ul", *items), kind="fault")


def kinds_table(comparison: Comparison, link: Link) -> Html:
    def row(kind: Kind) -> list[object]:
        tally = (tag("span", f"{n:,} ", badge(v), kind="tally") for v, n in kind.verdicts.items())
        cells = [link(kind.findings[0], kind.name), f"{len(kind.findings):,}"]
        cells += [
            f"{kind.nodes_gained:+,}",
            error_text(kind.findings[0].error),
            tag("span", *tally),
        ]
        return [*cells, ", ".join(kind.passes)][: len(titles)]

    titles = [
        "change",
        "steps",
        "nodes",
        "worst error",
        "verdicts",
        *["passes"] * bool(comparison.passes),
    ]
    return table_of(list(map(row, kinds(comparison))), titles) if comparison.findings else Html("")


def ranking(comparison: Comparison, link: Link) -> Html:
    rows = [
        (
            link(each, f"{each.step.number}: {each.name}"),
            place(each),
            error_text(each.error),
            error_text(comparison.built_up(each)),
            "; ".join(cause.partition(":")[0] for cause in each.causes),
        )
        for each in comparison.ranked[:_MOST_RANKED]
    ]
    return table_of(rows, ("step", "at", "own error", "built up", "cause"))


def outside(comparison: Comparison) -> Html:
    if not comparison.differences:
        return Html("")
    items = [tag("li", each) for each in comparison.differences]
    first, rest = items[:_FIRST_DIFFERENCES], items[_FIRST_DIFFERENCES:]
    more = tag("details", tag("summary", f"{len(rest):,} more"), tag("ul", *rest), kind="fold")
    heading = tag("p", tag("b", "Outside the graph"))
    return tag("div", heading, tag("ul", *first), more if rest else "")


def plot(comparison: Comparison) -> Html:
    """Each step's own error as a bar, and what has built up as a line, on a log scale."""
    findings = comparison.findings
    built_up = [comparison.built_up(each) for each in findings]
    sizes = [e for e in (*built_up, *(f.error for f in findings)) if e and math.isfinite(e)] or [1]
    top = math.floor(math.log10(max(sizes))) + 1
    bottom = max(math.floor(math.log10(min(sizes))), top - 6)
    width, floor = (_WIDTH - _LEFT) / len(findings), _HEIGHT - _BOTTOM

    def y(error: float) -> float:
        power = min(max(math.log10(error), bottom), top) if error else bottom
        return floor - (power - bottom) / (top - bottom) * (floor - 8)

    parts = [
        f'<path class="grid" d="M{_LEFT} {y(10.0**power):.1f}H{_WIDTH}"/>'
        f'<text x="{_LEFT - 6}" y="{y(10.0**power) + 4:.1f}" text-anchor="end">1e{power}</text>'
        for power in range(bottom, top + 1)
    ]
    for index, each in enumerate(findings):
        kind, high = "differs" if each.verdict is Verdict.DIFFERS else "own", y(each.error or 0)
        parts.append(
            f'<rect class="{kind}" x="{_LEFT + index * width:.1f}" y="{high:.1f}" '
            f'width="{max(width * 0.8, 1):.1f}" height="{floor - high:.1f}"/>'
        )
    points = (f"{_LEFT + (i + 0.4) * width:.1f},{y(e):.1f}" for i, e in enumerate(built_up) if e)
    parts.append(f'<polyline points="{" ".join(points)}"/>')
    legend = "Relative error from the first step to the last. Bars: its own. Line: built up."
    parts.append(f'<text x="{_LEFT}" y="{_HEIGHT - 6}">{legend}</text>')
    box = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}"'
    svg = f"<svg {box}><style>{_PLOT_STYLE}</style>{''.join(parts)}</svg>"
    data = base64.b64encode(svg.encode()).decode()  # Streamlit drops inline SVG
    return Html(f'<img class="error-plot" alt="{legend}" src="data:image/svg+xml;base64,{data}">')
