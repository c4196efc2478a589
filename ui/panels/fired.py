"""The rule's reason, and every check that the match passed."""

import textwrap

import streamlit as st

from engine.pattern.attempt import Attempt
from ui import text
from ui.session import Session
from ui.shown import shown_attempt

TITLE = "Why it fired"
ORDER = 10

_MOST_CHECKS = 60


def render(session: Session) -> None:
    if attempt := shown_attempt(session):
        show_reasons(attempt)
    else:
        text.caption("No chosen rule matches. Click a node, and ask “Why not?”.")


def show_reasons(attempt: Attempt) -> None:
    rule = attempt.rule
    why = [text.tag("p", rule.reason, kind="reason"), text.tag("pre", _pattern(attempt))]
    lines = list(dict.fromkeys(check.text for check in attempt.checks))
    checks = [text.tag("li", line) for line in lines[:_MOST_CHECKS]]
    if len(lines) > _MOST_CHECKS:
        checks.append(text.tag("li", f"and {len(lines) - _MOST_CHECKS:,} more"))
    checks += [text.tag("li", note.text, kind="aside") for note in attempt.notes[:_MOST_CHECKS]]
    columns = text.tag("div", *why), text.tag("ul", *checks, kind="checks")
    st.html(text.tag("div", *columns, kind="fired"))


def _pattern(attempt: Attempt) -> str:
    return textwrap.dedent(attempt.rule.pattern.text).strip().replace("; ", "\n")
