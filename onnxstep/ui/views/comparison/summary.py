"""What a comparison found, the worst step first. Each step leads into the stepper."""

from contextlib import suppress
from functools import partial

import streamlit as st

from engine import BadInput, Verdict
from engine.diff import Comparison
from engine.stepping import Step
from onnxstep.markup import comparison as markup
from onnxstep.shrinking import shrink_comparison
from onnxstep.ui.state import exports
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.options import tool_named
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.views import shrink
from onnxstep.ui.views.comparison import undoing
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.download import download_button
from onnxstep.ui.widgets.picker import Row, picker
from onnxstep.wording.comparing import Kind, error_text, kinds, places

_MOST_FAULTS = 2
_SHRUNK_PAIR = "The step at fault as two small models, with their inputs and a script."


def show(tab: Tab, model: OpenModel) -> None:
    comparison = model.comparison
    assert comparison
    main, side = st.container(key="stacks_comparison").columns([3, 2], gap="medium")
    with main:
        text.caption(model.title)
        _html(markup.headline(comparison))
        for finding in comparison.at_fault[:_MOST_FAULTS]:
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                _html(markup.fault(finding))
                go = partial(_open, tab, model, finding.step)
                st.button(f"Open step {finding.step.number}", on_click=go, type="primary")
        if (more := len(comparison.differing) - _MOST_FAULTS) > 0:
            text.caption(f"And {text.count(more, 'more step')} that differ.")
        if comparison.is_lossy:
            _html(markup.plot(comparison))
        if comparison.findings:
            _kinds(tab, model, comparison)
    with side:
        _save(model, comparison)
        if comparison.verdict is Verdict.DIFFERS:
            _shrink(model, comparison)
        if comparison.at_fault or comparison.is_lossy:
            undoing.show(model, comparison)
        if comparison.passes:
            text.say(text.tag("b", "Passes that changed it: "), ", ".join(comparison.passes))
        if comparison.differences:
            _html(markup.outside(comparison))


def _html(content: text.Html) -> None:
    st.html(text.tag("div", content, kind="comparison"))


def _save(model: OpenModel, comparison: Comparison) -> None:
    last = comparison.last.id
    with st.container(horizontal=True):
        download_button("Save report", partial(exports.write_report, model, last), "save_report")
        download_button("Save trace", partial(exports.write_trace, model), "save_trace")
        if comparison.tool and comparison.findings:
            download_button("Save B", partial(exports.write_model, model, last), "save_b")


def _shrink(model: OpenModel, comparison: Comparison) -> None:
    """Without a tool that can run again, the step at fault is as small as it gets."""
    with suppress(BadInput):
        start = partial(shrink_comparison, comparison, tool_named(comparison.through))
        shrink.show(model, comparison.stepper.checker, start)
        return
    if culprit := comparison.culprit:
        write = partial(exports.write_reproduction, model, culprit.step)
        download_button("Shrink", write, "shrink_pair", _SHRUNK_PAIR)


def _kinds(tab: Tab, model: OpenModel, comparison: Comparison) -> None:
    found = {str(each.findings[0].step.id): each for each in kinds(comparison)}
    text.say(
        text.tag("b", "Kinds of change. "),
        "The worst comes first. Click one to see its worst step.",
    )
    rows = [_row(id, kind) for id, kind in found.items()]
    worst = {id: kind.findings[0].step for id, kind in found.items()}
    picker("kinds", rows, lambda id: _open(tab, model, worst.get(id, model.stepper.current)))


def _row(id: str, kind: Kind) -> Row:
    worst = kind.findings[0]
    verdicts = ", ".join(f"{n:,} {verdict}" for verdict, n in kind.verdicts.items())
    error = f", error {error_text(worst.error)}" if worst.error else ""
    note = " · ".join(filter(None, (places(worst), ", ".join(kind.passes))))
    style = "differs" if worst.verdict is Verdict.DIFFERS else ""
    return Row(
        id, kind.name, verdicts + error, f"{len(kind.findings):,}×", style, kind.name, note=note
    )


def _open(tab: Tab, model: OpenModel, step: Step) -> None:
    model.goto(step)
    tab.show(model)
    tab.show_panel("Why it fired")
    tab.go_to_stepper_page()
