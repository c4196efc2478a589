"""The result of a counterexample search, with its numbers."""

from engine.counterexample import Counterexample, Findings
from onnxstep.wording.checking import number_rows
from ui import text
from ui.state.session import Session


def show_findings(findings: Findings) -> None:
    if found := findings.counterexample:
        text.error(findings.summary)
        show_numbers(found)
    elif findings.passed:
        text.success(findings.summary)
        text.caption("That is evidence, not proof: only small graphs and edge values were tried.")
    else:
        text.warning(findings.summary)
        text.caption("A rule that never fires, or cannot be run, has not passed.")


def show_numbers(found: Counterexample) -> None:
    rows = number_rows(found)
    text.table((_unbroken(label), text.code(words)) for label, words in rows)


def _unbroken(label: str) -> text.Html:
    return text.Html(f'<span style="white-space: nowrap">{text.escape(label)}</span>')


def open_in_stepper(session: Session, found: Counterexample) -> None:
    """The user's own model and history are parked meanwhile."""
    session.open(found.graph(), "counterexample", [found.attempt.rule], found.inputs)
    session.keep("counterexample", lambda: found)
    session.go_to_number(1)


def is_open(session: Session, found: Counterexample) -> bool:
    return session.keep("counterexample", lambda: None) is found
