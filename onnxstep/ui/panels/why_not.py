"""Why not here? What is left, every rule at one node, or one rule in the whole model."""

from collections.abc import Sequence

import streamlit as st

from engine import BadInput, Rule
from engine.explain import Explainer, Finding, State, find_node
from engine.model import Node
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.overview import leftovers_of
from onnxstep.ui.views import remedies
from onnxstep.ui.views.debugging import widgets
from onnxstep.ui.views.debugging.finding import dated_summary, show_finding
from onnxstep.ui.views.debugging.question import Mode, ask_about, question_of
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.changes import when_changed
from onnxstep.ui.widgets.picker import Row, picker
from onnxstep.wording import explaining
from onnxstep.wording.terminal import printable

TITLE = "Why not?"
ORDER = 40

_MOST_PLACES = 1_000
_CAPTION_CHARS = 110


def render(model: OpenModel) -> None:
    widgets.style()
    stepper = model.stepper
    rules = explaining.askable_rules(stepper, model.choice.user_rules)
    state = (stepper.current, stepper.rules, tuple(rules), frozenset(stepper.agenda.left_out))
    explainer = model.latest("why not", state, lambda: Explainer(stepper))
    question, answer = st.columns([5, 12])
    with question, st.container(key="why_question"):
        ask = {Mode.LEFT: _left_over, Mode.AT_NODE: _at_node, Mode.OF_RULE: _of_rule}[_mode(model)]
        finding = ask(model, explainer, rules)
    with answer, st.container(key="why_answer"):
        if finding:
            show_finding(model, explainer, finding)


def _mode(model: OpenModel) -> Mode:
    """A click on a node asks about that node. Keys follow it, so that the widgets start afresh."""
    asked = question_of(model)
    if asked.node != model.selected_node:
        asked.node, asked.mode = model.selected_node, Mode.AT_NODE
    asked.mode = st.segmented_control(
        "Ask about",
        list(Mode),
        default=asked.mode,
        key=f"why_mode_{model.id}_{model.selected_node}",
        required=True,
        label_visibility="collapsed",
        width="stretch",
    )
    return asked.mode


def _left_over(model: OpenModel, explainer: Explainer, _: Sequence[Rule]) -> Finding | None:
    if (left := leftovers_of(model)) is None:
        text.pending("Looking at what is left…")
        return None
    if not (left := [each for each in left if not each.is_open]):
        text.caption("No rule comes close to firing. Click a node to see every rule there.")
        return None
    causes, asked = [(each.rule.name, each.reason) for each in left], question_of(model)
    chosen = left[causes.index(asked.cause) if asked.cause in causes else 0]
    if label := remedies.label_of(model, chosen):
        st.button(label, on_click=remedies.apply, args=(model, chosen), width="stretch")
    rows = [
        Row(
            str(i),
            each.rule.name,
            "",
            f"{len(each.nodes):,}×",
            current=each is chosen,
            note=each.reason,
        )
        for i, each in enumerate(left)
    ]
    picker("left_over", rows, lambda id: ask_about(model, left[min(int(id), len(left) - 1)]))
    node = chosen.nodes[0]
    key = (explainer, chosen.rule, node)
    return model.latest("why not: left", key, lambda: explainer.rule_at_node(chosen.rule, node))


def _at_node(model: OpenModel, explainer: Explainer, rules: Sequence[Rule]) -> Finding | None:
    node = widgets.selected_node(model)
    ids = {_entry(each): each.id for each in (*widgets.listed_nodes(model), node) if each}
    box, entry = f"why_node_{node and node.id}", _entry(node) if node else None
    st.selectbox(
        "Node",
        list(ids),
        index=list(ids).index(entry) if entry else None,
        key=box,
        placeholder="Click a node, or name one",
        accept_new_options=True,
        label_visibility="collapsed",
        on_change=when_changed(box, entry, lambda name: _choose_node(model, name, ids)),
    )
    if mistake := question_of(model).mistake:
        question_of(model).mistake = ""
        text.error(mistake)
    if node is None:
        text.caption("You then see every rule that could apply there, the nearest miss first.")
        return None
    key = (explainer, node.id)
    findings = model.latest("why not: node", key, lambda: explainer.at_node(node, rules))
    if not findings:
        text.caption(f"No rule has a {node.kind} in its pattern.")
        return None
    index = st.radio(
        "Rules, the nearest miss first",
        range(len(findings)),
        format_func=lambda index: text.label(_title(findings[index])),
        captions=[text.label(_caption(explainer, each)) for each in findings],
        label_visibility="collapsed",
    )
    return findings[index]


def _choose_node(model: OpenModel, name: str | None, ids: dict[str, int]) -> None:
    """From the list, by a name that is typed in full, or by a part that only one entry has."""
    if name is None or name in ids:
        model.selected_node = None if name is None else ids[name]
        return
    with model.turn() as stepper:
        try:
            model.selected_node = find_node(stepper, name).id
        except BadInput as error:
            if len(holding := [id for entry, id in ids.items() if name in entry]) == 1:
                model.selected_node = holding[0]
            else:
                question_of(model).mistake = str(error)


def _of_rule(model: OpenModel, explainer: Explainer, rules: Sequence[Rule]) -> Finding | None:
    asked, by_name = question_of(model), {rule.name: rule for rule in rules}
    name = asked.rule = st.selectbox(
        "Rule",
        list(by_name),
        index=list(by_name).index(asked.rule) if asked.rule in by_name else None,
        key="why_rule",
        placeholder="Pick a rule",
        label_visibility="collapsed",
    )
    if name is None:
        text.caption("You then see its near misses in the whole model, grouped by cause.")
        return None
    key = (explainer, name)
    survey = model.latest("why not: rule", key, lambda: explainer.survey(by_name[name]))
    text.caption(explaining.tally(survey), "" if survey.is_on else ". The rule is switched off.")
    groups = [(cause.text, cause.misses) for cause in survey.causes]
    groups += [("consumed by an earlier step", survey.consumed), ("it matches", survey.matches)]
    if not (groups := [(cause, found) for cause, found in groups if found]):
        return None
    group = st.radio(
        "Causes",
        range(len(groups)),
        format_func=lambda i: text.label(
            f"{text.count(len(groups[i][1]), 'place')}: {_short(groups[i][0])}"
        ),
        label_visibility="collapsed",
    )
    places = groups[group][1][:_MOST_PLACES]
    place = st.selectbox(
        "Place",
        range(len(places)),
        format_func=lambda index: printable(f"at {places[index].node.label}"),
        label_visibility="collapsed",
    )
    return places[place]


def _entry(node: Node) -> str:
    """Names may repeat, but outputs do not."""
    output = next(filter(None, node.outputs), node.label)
    return printable(
        f"{node.label} ({node.kind})" + ("" if output == node.label else f" → {output}")
    )


def _title(finding: Finding) -> str:
    return finding.rule.name + (
        "" if finding.is_on or finding.state is State.SWITCHED_OFF else " (off)"
    )


def _caption(explainer: Explainer, finding: Finding) -> str:
    chain = explainer.enablers(finding) if finding.is_on else []
    return _short(
        f"it would fire after {chain[-1]}" if chain else dated_summary(explainer, finding)
    )


def _short(words: str) -> str:
    return words if len(words) <= _CAPTION_CHARS else f"{words[: _CAPTION_CHARS - 1]}…"
