"""Write equations, see where they match, and prove or refute them."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st

from engine import Rule
from engine.counterexample import Counterexample, Findings
from engine.draw import pattern_picture
from engine.equation import EquationError, parse_equations
from engine.explain import Explainer, Finding, Survey
from engine.proof import Proof, prove
from onnxstep.catalogue.searching import search_rule
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.views.counterexample_view import is_open, open_in_stepper, show_findings
from onnxstep.ui.views.debugging import widgets
from onnxstep.ui.views.debugging.finding import show_finding
from onnxstep.ui.views.proof_view import proofs_of
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.changes import when_changed
from onnxstep.ui.widgets.drafts import listen_to
from onnxstep.ui.widgets.graph_view import show_picture
from onnxstep.wording import explaining
from onnxstep.wording.rule_warnings import rule_warnings
from onnxstep.wording.terminal import printable

TITLE = "Write a rule"
ORDER = 80

T = TypeVar("T")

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
    """Stays with its model, so a draft outlasts the widgets and a reload."""

    draft: str = ""
    mistake: EquationError | None = None
    rule_name: str = ""
    searches: dict[Rule, Future[Findings]] = field(default_factory=dict)
    shows_search: bool = False


def render(model: OpenModel) -> None:
    widgets.style()
    st.html(_STYLE)
    editor = _editor_of(model)
    left, right = st.columns([1, 2])
    with left, st.container(key="editor_input"):
        rule = _inputs(model, editor)
    with right, st.container(key="editor_answer"):
        if editor.mistake:
            _show_mistake(editor.mistake, bool(model.choice.typed))
        if rule is None or editor.mistake:
            text.say("An equation is ", text.code("name: PATTERN => REPLACEMENT if CONDITION"), ".")
            text.table(
                [text.tag("div", text.code(equation), text.tag("div", note, kind="faint"))]
                for equation, note in CHEAT_SHEET
            )
        elif editor.shows_search and list(editor.searches) == _to_check(model, rule):
            _show_searches(model, editor)
        else:
            _show_matches(model, rule)


def _editor_of(model: OpenModel) -> _Editor:
    return model.keep("editor", lambda: _Editor(model.choice.equations))


def _inputs(model: OpenModel, editor: _Editor) -> Rule | None:
    key = f"editor_text_{model.id}"
    if key not in st.session_state and model.draft not in (None, editor.draft):
        _take_text(model, editor, model.draft or "")  # it was being typed, or came with a trace
    listen_to(key, partial(setattr, model, "draft"))
    st.session_state[key] = editor.draft
    st.text_area(
        "Equations",
        key=key,
        height=170,
        placeholder="One equation a line, such as\nMul(x, full(2)) => Add(x, x)",
        label_visibility="collapsed",
        on_change=when_changed(key, editor.draft, partial(_take_text, model, editor)),
    )
    with st.container(horizontal=True):
        st.button("Show matches", on_click=setattr, args=(editor, "shows_search", False))
        st.button("Find a counterexample", on_click=_start_search, args=(model, editor))
    rule = _chosen_rule(model, editor)
    names = list(dict.fromkeys(each.name for each in model.choice.user_rules))
    if rule and len(names) > 1:
        # With a key of its own, a chooser from before an edit cannot bring its old choice back.
        key = f"editor_rule {hash((model.id, rule.name, *names))}"
        st.selectbox(
            "Rule to show",
            names,
            names.index(rule.name),
            key=key,
            label_visibility="collapsed",
            on_change=when_changed(key, rule.name, partial(setattr, editor, "rule_name")),
        )
    for sentence in rule_warnings(model.choice.typed):
        text.warning(sentence)
    if count := len(model.choice.typed):
        text.caption(text.count(count, "equation"), " in the set ", text.code("user"), ".")
    return rule


def _chosen_rule(model: OpenModel, editor: _Editor) -> Rule | None:
    rules = {each.name: each for each in model.choice.user_rules}
    return rules.get(editor.rule_name) or next(iter(model.choice.typed or rules.values()), None)


def _to_check(model: OpenModel, chosen: Rule) -> list[Rule]:
    """All that is in the box, or else the rule from elsewhere that the user has picked."""
    return list(model.choice.typed) if chosen in model.choice.typed else [chosen]


def _take_text(model: OpenModel, editor: _Editor, draft: str) -> None:
    editor.draft = model.draft = draft
    try:
        parsed = parse_equations(editor.draft)
    except EquationError as mistake:
        editor.mistake = mistake
        return
    # An equation that was not touched stays the same rule, so that its steps can be redone.
    old = {(each.name, each.source_text, each.reason): each for each in model.choice.typed}
    rules = [old.get((each.name, each.source_text, each.reason), each) for each in parsed]
    edited = [each.name for each in rules if each not in model.choice.typed]
    editor.rule_name = edited[-1] if edited else editor.rule_name
    editor.mistake = None
    model.choose(model.choice.with_equations(editor.draft, rules))


def _start_search(model: OpenModel, editor: _Editor) -> None:
    rule = _chosen_rule(model, editor)
    if rule is None or editor.mistake:
        return
    editor.shows_search = True
    known, editor.searches = editor.searches, {}
    last = next(reversed(known.values()), None)
    for each in _to_check(model, rule):
        if each not in known:
            work = partial(_after, last, partial(search_rule, each))
            last = known[each] = model.commands.start(f"search {id(each)}", work)
        editor.searches[each] = known[each]


def _after(earlier: Future[Any] | None, work: Callable[[], T]) -> T:
    """One search at a time for each model, and one proof."""
    if earlier:
        earlier.exception()
    return work()


def _show_mistake(mistake: EquationError, has_rules: bool) -> None:
    where = f"Line {mistake.line}, column {mistake.column}: "
    text.error(text.tag("b", where), mistake.problem, text.tag("pre", mistake.pointer))
    if has_rules:
        text.caption("Until it is corrected, the equations from before stay in use.")


def _show_searches(model: OpenModel, editor: _Editor) -> None:
    """What has failed comes first, and nothing is green until all have been checked."""
    if not all(map(model.commands.arrives, editor.searches.values())):
        text.pending("Building small graphs from the pattern, and comparing both sides…")
        return
    results = [_with_proof(model, task.result()) for task in editor.searches.values()]
    for findings in sorted(results, key=lambda each: each.passed):
        _show_search(model, editor, findings.rule, findings)
        if findings.passed and not isinstance(findings, Proof):
            text.pending("The solver is looking for a proof…")


def _with_proof(model: OpenModel, findings: Findings) -> Findings:
    """The search's result, until the solver's arrives."""
    proofs, rule = proofs_of(model), findings.rule
    if rule not in proofs:
        last = next(reversed(proofs.values()), None) if findings.passed else None
        work = partial(_after, last, partial(prove, findings))
        proofs[rule] = model.commands.start(f"proof {id(rule)}", work)
    return proofs[rule].result() if model.commands.arrives(proofs[rule], 0.01) else findings


def _show_search(model: OpenModel, editor: _Editor, rule: Rule, findings: Findings) -> None:
    show_findings(findings, rule.name)
    if (found := findings.counterexample) and is_open(model, found):
        text.caption("It is open above. Your own model is still in the list under Models.")
    elif found:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button(
                "Open in the stepper",
                key=f"open counterexample of {rule.name}",
                type="primary",
                on_click=_open_counterexample,
                args=(model, editor, found),
            )
            text.caption("Your model and its history are kept.")


def _open_counterexample(model: OpenModel, editor: _Editor, found: Counterexample) -> None:
    opened = open_in_stepper(found)
    opened.keep("editor", lambda: replace(editor, searches=dict(editor.searches)))
    proofs_of(opened).update(proofs_of(model))


def _show_matches(model: OpenModel, rule: Rule) -> None:
    stepper = model.stepper

    def ask() -> tuple[Explainer, Survey]:
        explainer = Explainer(stepper)
        return explainer, explainer.survey(rule)

    state = (stepper.current, stepper.rules, rule, len(stepper.agenda.left_out))
    explainer, survey = model.latest("editor: survey", state, ask)
    places = [*survey.matches, *(each for cause in survey.causes for each in cause.misses)]
    tally, choice = st.columns([2, 3], vertical_alignment="center")
    with tally:
        text.say(text.tag("b", explaining.tally(survey)))
    if not places:
        with choice:
            text.caption("No node of the model is of the pattern's last op.")
        picture = model.latest("editor: pattern", rule, lambda: pattern_picture(rule.pattern))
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
    show_finding(model, explainer, places[index])


def _entry(finding: Finding) -> str:
    sign = "✓" if finding.attempt.fired else "✗"
    return printable(f"{sign} at {finding.node.label}: {finding.summary}")
