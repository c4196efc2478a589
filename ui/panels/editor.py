"""Write equations, see where they match, and search for a counterexample."""

from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from engine import Rule
from engine.counterexample import Findings
from engine.draw import pattern_picture
from engine.equation import EquationError, parse_equations
from engine.explain import Explainer, Finding, Survey
from onnxstep.wording import explaining
from onnxstep.wording.checking import check_rule
from onnxstep.wording.terminal import printable
from ui import text
from ui.debugging import widgets
from ui.debugging.finding import show_finding
from ui.graph_view import show_picture
from ui.state.session import Session
from ui.views.counterexample_view import is_open, open_in_stepper, show_findings

TITLE = "Write a rule"
ORDER = 80

_STYLE = Path(__file__).with_suffix(".css")
_MOST_PLACES = 500
CHEAT_SHEET = [
    ("Neg(Neg(x)) => x", "A name matches any value; used twice, the same value."),
    (
        "y = Mul(x, full(1)) => x if x.shape == y.shape",
        "full(1) is a tensor filled with 1, and y names the result.",
    ),
    ("Div(x, const(k)) => Mul(x, 1 / k) if is_float(x)", "const(k) is a constant to compute with."),
    ("Relu(Transpose(x, perm=p)) => Transpose(Relu(x), perm=p)", "A keyword binds a setting."),
    ("swap: p = MaxPool(Relu(x)) => Relu(MaxPool(x, **p.attrs))", "**p.attrs copies all settings."),
]


@dataclass
class _Editor:
    """Outlasts the widgets, and the opening of a counterexample."""

    draft: str = ""
    in_use: str = ""  # the last text without mistakes
    mistake: EquationError | None = None
    rule_name: str = ""
    search: tuple[Rule, Future[Findings]] | None = None
    shows_search: bool = False


def render(session: Session) -> None:
    widgets.style()
    st.html(_STYLE)
    editor: _Editor = st.session_state.setdefault("editor", _Editor())
    if editor.in_use != session.equations:  # a trace has brought its own
        editor.draft = editor.in_use = session.equations
        editor.mistake = None
    left, right = st.columns([1, 2])
    with left, st.container(key="editor_input"):
        rule = _inputs(session, editor)
    with right, st.container(key="editor_answer"):
        if editor.mistake:
            _show_mistake(editor.mistake, bool(session.equation_rules))
        if rule is None or editor.mistake:
            text.say("An equation is ", text.code("name: PATTERN => REPLACEMENT if CONDITION"), ".")
            text.table(
                [text.tag("div", text.code(equation), text.tag("div", note, kind="faint"))]
                for equation, note in CHEAT_SHEET
            )
        elif editor.shows_search and editor.search and editor.search[0] is rule:
            _show_search(session, rule, editor.search[1])
        else:
            _show_matches(session, rule)


def _inputs(session: Session, editor: _Editor) -> Rule | None:
    st.session_state.editor_text = editor.draft
    st.text_area(
        "Equations",
        key="editor_text",
        height=170,
        placeholder="One equation a line, such as\nMul(x, full(2)) => Add(x, x)",
        label_visibility="collapsed",
        on_change=_take_text,
        args=(session, editor),
    )
    with st.container(horizontal=True):
        st.button("Show matches", on_click=setattr, args=(editor, "shows_search", False))
        st.button("Find a counterexample", on_click=_start_search, args=(session, editor))
    rule = _chosen_rule(session, editor)
    names = list(dict.fromkeys(each.name for each in session.user_rules))
    if rule and len(names) > 1:
        st.session_state.editor_rule = rule.name
        st.selectbox(
            "Rule to show",
            names,
            key="editor_rule",
            label_visibility="collapsed",
            on_change=lambda: setattr(editor, "rule_name", st.session_state.editor_rule),
        )
    if count := len(session.equation_rules):
        text.caption(text.count(count, "equation"), " in the set ", text.code("user"), ".")
    return rule


def _chosen_rule(session: Session, editor: _Editor) -> Rule | None:
    rules = {each.name: each for each in session.user_rules}
    return rules.get(editor.rule_name) or next(iter(rules.values()), None)


def _take_text(session: Session, editor: _Editor) -> None:
    editor.draft = st.session_state.editor_text
    try:
        parsed = parse_equations(editor.draft)
    except EquationError as mistake:
        editor.mistake = mistake
        return
    # An equation that was not touched stays the same rule, so that its steps can be redone.
    old = {(each.name, each.source_text, each.reason): each for each in session.equation_rules}
    rules = [old.get((each.name, each.source_text, each.reason), each) for each in parsed]
    edited = [each.name for each in rules if each not in session.equation_rules]
    editor.rule_name = edited[-1] if edited else editor.rule_name
    editor.in_use, editor.mistake = editor.draft, None
    session.set_equations(editor.draft, rules)


def _start_search(session: Session, editor: _Editor) -> None:
    rule = _chosen_rule(session, editor)
    if rule is None or editor.mistake:
        return
    editor.shows_search = True
    if not (editor.search and editor.search[0] is rule):
        earlier = editor.search and editor.search[1]

        def search() -> Findings:
            if earlier:  # one search at a time for each tab
                earlier.exception()
            return check_rule(rule)

        editor.search = rule, session.background.start(f"search {id(rule)}", search)


def _show_mistake(mistake: EquationError, has_rules: bool) -> None:
    where = f"Line {mistake.line}, column {mistake.column}: "
    text.error(text.tag("b", where), mistake.problem, text.tag("pre", mistake.pointer))
    if has_rules:
        text.caption("Until it is mended, the equations from before stay in use.")


def _show_search(session: Session, rule: Rule, task: Future[Findings]) -> None:
    if not session.background.arrives(task):
        text.pending("Building small graphs from the pattern, and comparing both sides…")
        return
    findings = task.result()
    show_findings(findings)
    if (found := findings.counterexample) and is_open(session, found):
        text.caption("It is open above. The sidebar has a button back to your model.")
    elif found:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button(
                "Open in the stepper",
                type="primary",
                on_click=open_in_stepper,
                args=(session, found),
            )
            text.caption("Your model and its history are kept.")


def _show_matches(session: Session, rule: Rule) -> None:
    stepper = session.stepper

    def ask() -> tuple[Explainer, Survey]:
        explainer = Explainer(stepper)
        return explainer, explainer.survey(rule)

    state = (stepper.current, stepper.rules, rule, len(stepper.agenda.left_out))
    explainer, survey = widgets.latest(session, "editor: survey", state, ask)
    places = [*survey.matches, *(each for cause in survey.causes for each in cause.misses)]
    tally, choice = st.columns([2, 3], vertical_alignment="center")
    with tally:
        text.say(text.tag("b", explaining.tally(survey)))
    if not places:
        with choice:
            text.caption("No node of the model is of the pattern's last op.")
        picture = widgets.latest(
            session, "editor: pattern", rule, lambda: pattern_picture(rule.pattern)
        )
        show_picture(
            picture, "editor_pattern", height="var(--evidence-height)", captions=["Pattern"]
        )
        return
    index = choice.selectbox(
        "Matches and near misses",
        range(min(len(places), _MOST_PLACES)),
        format_func=lambda index: _entry(places[index]),
        label_visibility="collapsed",
    )
    show_finding(session, explainer, places[index])


def _entry(finding: Finding) -> str:
    sign = "✓" if finding.attempt.fired else "✗"
    return printable(f"{sign} at {finding.node.label}: {finding.summary}")
