"""Every rule at work on its example, and at a halt on its near miss."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from engine import Rule, Stepper
from engine.draw import Picture, near_miss_picture, pattern_picture, step_picture
from engine.explain import marked
from engine.pattern import nearest
from onnxstep.catalogue import gallery
from onnxstep.catalogue.examples import Example
from onnxstep.ui.state.link import explain_near_miss
from onnxstep.ui.state.source import from_example
from onnxstep.ui.state.tab import Tab, this_tab
from onnxstep.ui.views.proof_view import show_known
from onnxstep.ui.widgets import address, text
from onnxstep.ui.widgets.graph_view import show_picture
from onnxstep.ui.widgets.picker import Row, picker
from rules.catalogue import RULES, family_of

TITLE = "Gallery"
ORDER = 30
ADDRESS_KEY = "rule"

_FIRST_RULE = "merge_transposes"
_STYLE = Path(__file__).with_suffix(".css")
_HEIGHT = "max(250px, (100vh - 335px) / 2)"


class _Drawn(NamedTuple):
    shown: gallery.Showcase
    pattern: Picture
    step: Picture
    near_miss: Picture


def render(_: Tab) -> None:
    st.html(_STYLE)
    name = address.read(ADDRESS_KEY) or st.session_state.get("gallery_rule", _FIRST_RULE)
    with st.sidebar, st.container(key="gallery_list"):
        _list(name)
    if name not in RULES:
        text.error(f'There is no rule "{name}".{nearest(name, RULES)}')
        return
    rule, st.session_state.gallery_rule = RULES[name], name  # for the way back from the stepper
    if not address.read(ADDRESS_KEY):
        address.redirect("gallery", rule=name)
    drawn = _draw(rule)
    _heading(rule)
    _example(drawn)
    _near_miss(drawn)


def _list(current: str) -> None:
    query = st.session_state.get("gallery_query", "")
    found = gallery.search(query)
    picker(
        "gallery_rules",
        [
            Row(r.name, r.name, family_of(r), hint=r.reason, current=r.name == current)
            for r in found
        ],
        on_pick=lambda name: address.write(rule=name),
        search=query,
        on_search=lambda words: st.session_state.update(gallery_query=words),
        hint="Search names, ops and reasons",
    )
    text.caption(f"{len(found)} of {len(RULES)} rules" if found else "No rule has all these words.")


def _heading(rule: Rule) -> None:
    family = family_of(rule)
    about = f"Set {family}: {gallery.about(family)} {gallery.remark(rule)}"
    title = text.tag("div", text.tag("h3", rule.name), text.tag("span", about, kind="faint"))
    st.html(text.tag("div", title, text.tag("p", rule.reason), kind="gallery-heading"))
    if family == "unsound":
        text.warning("This rule passes its example, but breaks other models. Can you see which?")
    show_known(rule)


def _example(drawn: _Drawn) -> None:
    shown = drawn.shown
    with st.container(horizontal=True, vertical_alignment="center", key="gallery_example"):
        text.say(
            text.tag("b", "Example. "), shown.example.caption, " ", text.badge(shown.step.verdict)
        )
        _open_button(shown.rule, shown.example, "Open in the stepper")
    pattern, step = st.columns([1, 2], gap="xsmall")
    with pattern:
        show_picture(drawn.pattern, "gallery_pattern", height=_HEIGHT)
    with step:
        show_picture(drawn.step, "gallery_step", height=_HEIGHT)


def _near_miss(drawn: _Drawn) -> None:
    shown = drawn.shown
    with st.container(horizontal=True, vertical_alignment="center", key="gallery_miss"):
        text.say(text.tag("b", "Near miss. "), shown.near_miss.caption)
        _open_button(shown.rule, shown.near_miss, "Open the near miss")
    picture, words = st.columns([1, 2], gap="xsmall")
    with picture:
        show_picture(drawn.near_miss, "gallery_refusal", height=_HEIGHT, captions=["Near miss"])
    with words, st.container(key="gallery_source"):
        text.info(f"At {shown.refusal.node.label}: {shown.refusal.checks[-1].text}")
        st.code(gallery.source(shown.rule), language="python", wrap_lines=True)


def _open_button(rule: Rule, example: Example, label: str) -> None:
    def open_in_stepper() -> None:
        tab, source = this_tab(), from_example(rule.name, bool(example.why))
        tab.open_example(Stepper(example.load(), [rule]), source)
        tab.show_panel("Why it fired")
        explain_near_miss(tab)

    st.button(label, on_click=open_in_stepper)


@cache
def _draw(rule: Rule) -> _Drawn:
    shown = gallery.showcase(rule)
    return _Drawn(
        shown,
        pattern_picture(rule.pattern, checks=shown.step.origin.checks),
        step_picture(shown.after, shown.step.patch),
        near_miss_picture(shown.refused, marked(shown.refusal)),
    )
