"""The rule on screen, as its author wrote it."""

from pathlib import Path

import streamlit as st

from rules.catalogue import family_of
from ui import text
from ui.state.session import Session
from ui.state.shown import shown_attempt

TITLE = "Rule"
ORDER = 60


def render(session: Session) -> None:
    if (attempt := shown_attempt(session)) is None:
        text.caption("No rule matches here.")
        return
    rule = attempt.rule
    where = f", {Path(rule.source.file).name} line {rule.source.line}" if rule.source else ""
    text.caption(text.code(rule.name), f" is in the set {family_of(rule)}{where}.")
    st.code(rule.source_text, language="python")
