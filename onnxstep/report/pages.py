"""The HTML of a report's summary, index and steps."""

from __future__ import annotations

from dataclasses import replace

from engine import Stepper
from engine.costs import Ledger, Measurement
from engine.diff import Comparison
from engine.draw import Picture
from engine.overview import Modules
from engine.stepping import Step, forbidden_left
from onnxstep.markup.comparison import summary as comparison_summary
from onnxstep.markup.elements import VERDICT_SIGNS, Html, badge, count, escape, tag
from onnxstep.markup.overview import Overview, overview
from onnxstep.markup.steps import outcome, reasons
from onnxstep.report.contents import Entry, last_step
from onnxstep.wording.leftovers import what_is_left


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


def summary(stepper: Stepper, entries: list[Entry], measured: Measurement | None = None) -> Html:
    last, page_of = last_step(stepper, entries), {e.step: page for page, e in enumerate(entries, 1)}
    outputs = stepper.check_outputs(last)
    at_the_end = stepper if stepper.current is last else _at(stepper, last)
    left_out = [each.step for each in entries if each.left_out]
    modules, ledger = Modules(stepper.original), Ledger(stepper)
    left = what_is_left(at_the_end, (), measured.after if measured else None)
    run = Overview(last, left_out, left, modules, ledger, outputs)
    run = replace(
        run, measured=measured, trials=stepper.trials, forbidden=forbidden_left(at_the_end)
    )
    parts = [
        overview(run, lambda step: f'href="#{page_of[step]}"'),
        outcome("The model's outputs, against the original model's", outputs),
    ]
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
        diffs.append(outcome("Model outputs, against the original model's", step.outputs))
    return tag("div", reasons(step), tag("div", *diffs), kind="details")


def _link(page: int, *content: object) -> Html:
    return Html(f'<a href="#{page}">{"".join(map(escape, content))}</a>')


def _at(stepper: Stepper, step: Step) -> Stepper:
    there = Stepper(stepper.graph_at(step), stepper.rules, check=False)
    there.agenda.left_out = stepper.agenda.left_out
    return there
