"""The student mends an equation, and the search and the solver judge it."""

from __future__ import annotations

from functools import partial

import streamlit as st

from engine import BadInput
from engine.draw import pattern_picture
from engine.equation import EquationError, parse_equations
from onnxstep.ui.state.tab import this_tab
from onnxstep.ui.teaching.exercise import Judgement, judge_repair
from onnxstep.ui.teaching.lesson import Repair
from onnxstep.ui.views.counterexample_view import open_in_stepper, show_findings
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.drafts import listen_to
from onnxstep.ui.widgets.graph_view import show_picture


def show_editor(repair: Repair) -> None:
    tried, typed, key = _tried(), this_tab().workspace.repairs, f"equation_{repair.rule}"
    st.session_state.setdefault(key, typed.get(repair.rule, repair.equation))
    listen_to(key, partial(typed.__setitem__, repair.rule))
    with st.form(f"repair {repair.rule}", border=False):
        equation = st.text_area(
            "Ctrl+Enter checks it; Tab leaves the box.",
            height="content",
            key=key,
        )
        if st.form_submit_button("Check my repair", type="primary"):
            typed[repair.rule] = equation
            with st.spinner("Searching for a counterexample, and then for a proof…"):
                try:
                    tried[repair] = judge_repair(repair, equation)
                except BadInput as error:
                    tried[repair] = error
    with st.expander("A hint"):
        st.markdown(repair.hint)
    with st.expander("One solution"):
        st.code(repair.solution, language=None, wrap_lines=True)


def show_judgement(repair: Repair) -> None:
    judgement = _tried().get(repair)
    if judgement is None:
        text.info("Nothing is checked yet. To see the search at work, check the rule as it is.")
        picture = pattern_picture(parse_equations(repair.equation)[0].pattern)
        show_picture(picture, "repair_pattern", height=380, captions=["The pattern"])
    elif isinstance(judgement, BadInput):
        text.error(judgement)
        if isinstance(judgement, EquationError):
            st.code(judgement.pointer, language=None)
    else:
        _show_outcome(judgement)


def _show_outcome(judgement: Judgement) -> None:
    headline = "✓ Repaired, as far as the search can tell" if judgement.passed else "✗ Not yet"
    if judgement.findings and judgement.findings.status.is_proof:
        headline = f"✓ Repaired, and {judgement.findings.status.words}"
    st.html(text.tag("p", text.tag("b", headline), kind="said headline"))
    if judgement.findings is None:
        text.error(judgement.objection)
        return
    show_findings(judgement.findings)
    found = judgement.findings.counterexample
    if found and st.button("Open this counterexample in the stepper"):
        open_in_stepper(found)


def _tried() -> dict[Repair, Judgement | BadInput]:
    """What came of the last equation that was checked for each exercise."""
    return st.session_state.setdefault("repairs", {})
