"""The HTML of a report's summary, index and steps."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from engine import Stepper
from engine.diff import Comparison
from engine.draw import Picture
from engine.stepping import Step
from onnxstep.markup.comparison import summary as comparison_summary
from onnxstep.markup.elements import VERDICT_SIGNS, Html, badge, count, escape, table_of, tag
from onnxstep.markup.steps import outcome, reasons
from onnxstep.report.contents import Entry, last_step


def index(entries: list[Entry]) -> Html:
    """A link to each step's page. Page 0 is the summary."""
    links = (
        _link(
            page,
            tag("span", "out" if each.left_out else each.step.number, kind="number"),
            tag("span", each.step.origin.name, kind="rule"),
            tag("span", VERDICT_SIGNS[each.step.verdict], kind=f"mark {each.step.verdict}"),
        )
        for page, each in enumerate(entries, 1)
    )
    return Html("\n".join(links))


def summary(stepper: Stepper, entries: list[Entry]) -> Html:
    first, last = stepper.steps[0], last_step(stepper, entries)
    taken = [each for each in entries if not each.left_out]
    nodes = f"{first.node_count:,} → {count(last.node_count, 'node')}"
    parts = [tag("h2", f"{nodes} in {count(len(taken), 'step')}")]
    if taken:
        parts += [tag("p", *_tally(taken)), _by_rule(entries)]
    if left_out := [(page, each) for page, each in enumerate(entries, 1) if each.left_out]:
        items = (
            tag("li", _link(page, each.step.origin), f": {each.step.outcome.reason}")
            for page, each in left_out
        )
        parts += [tag("h3", "Left out, because they differ"), tag("ul", *items)]
    outputs = stepper.check_outputs(last)
    parts.append(outcome("The model's outputs, against the original's", outputs))
    if stepper.checker and stepper.checker.has_started:
        baseline = stepper.checker.baseline
        parts += [tag("p", each) for each in (baseline.problem, *baseline.warnings) if each]
    return tag("div", *parts)


def compared(comparison: Comparison) -> Html:
    return comparison_summary(comparison, lambda each, text: _link(each.step.number, text))


def step(entry: Entry, picture: Picture) -> Html:
    panes = map(Html, picture.panes)
    return tag("template", headline(entry), *panes, details(entry.step), kind="step")


def headline(entry: Entry) -> Html:
    step, origin = entry.step, entry.step.origin
    title = "Left out" if entry.left_out else f"Step {step.number:,}"
    nodes = f"{step.node_count - step.nodes_gained:,} → {count(step.node_count, 'node')}"
    return tag(
        "h2",
        f"{title}: {origin.name} ",
        tag("span", f"at {origin.node.label}", kind="place"),
        badge(step.verdict),
        tag("span", nodes, kind="nodes"),
    )


def details(step: Step) -> Html:
    diffs = [outcome("Rewritten values", step.outcome)]
    if step.outputs:
        diffs.append(outcome("Model outputs", step.outputs))
    return tag("div", reasons(step.origin), tag("div", *diffs), kind="details")


def _link(page: int, *content: object) -> Html:
    return Html(f'<a href="#{page}">{"".join(map(escape, content))}</a>')


def _tally(entries: Iterable[Entry]) -> list[object]:
    counts = Counter(each.step.verdict for each in entries)
    return [tag("span", f"{n:,} ", badge(verdict), kind="tally") for verdict, n in counts.items()]


def _by_rule(entries: list[Entry]) -> Html:
    groups: dict[str, list[Entry]] = defaultdict(list)
    first_page: dict[str, int] = {}
    for page, each in enumerate(entries, 1):
        if not each.left_out:
            groups[each.step.origin.name].append(each)
            first_page.setdefault(each.step.origin.name, page)
    rows = []
    for name, group in sorted(groups.items(), key=lambda item: -len(item[1])):
        steps = [each.step for each in group]
        change = sum(step.nodes_gained for step in steps)
        link = _link(first_page[name], name)
        rows.append((link, f"{len(group):,}", f"{change:+,}", tag("span", *_tally(group))))
    return table_of(rows, ("rule", "steps", "nodes", "verdicts"))
