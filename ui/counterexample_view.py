"""The result of a counterexample search, with its numbers."""

from engine.counterexample import Counterexample, Findings
from ui import text
from ui.checking import number_rows
from ui.session import Session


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
    text.table((label, text.code(words)) for label, words in number_rows(found))


def open_in_stepper(session: Session, found: Counterexample) -> None:
    """The user's own model and history are parked meanwhile."""
    session.open(found.graph(), "counterexample", [found.attempt.rule], found.inputs)
    session.go_to_number(1)
