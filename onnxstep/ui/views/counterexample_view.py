"""The result of a counterexample search, with its numbers."""

from engine import Stepper
from engine.counterexample import Counterexample, Findings
from engine.proof import Proof
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.source import Source
from onnxstep.ui.state.tab import this_tab
from onnxstep.ui.views.proof_view import show_proof
from onnxstep.ui.widgets import text
from onnxstep.wording.checking import number_rows


def show_findings(findings: Findings, name: str = "") -> None:
    """`name` is the rule's, wherever there is more than one that could be meant."""
    said = (text.code(name), ": ", findings.searched) if name else (findings.searched,)
    if found := findings.counterexample:
        text.error(*said)
        show_numbers(found)
    elif findings.passed:
        text.success(*said)
        if isinstance(findings, Proof):
            show_proof(findings)
        if not (isinstance(findings, Proof) and findings.status.is_proof):
            text.caption("That is evidence, not proof: only small graphs and edge values were run.")
    else:
        text.warning(*said)
        text.caption("A rule that never fires, or cannot be run, has not passed.")


def show_numbers(found: Counterexample) -> None:
    rows = number_rows(found)
    text.table((_unbroken(label), text.code(words)) for label, words in rows)


def _unbroken(label: str) -> text.Html:
    return text.Html(f'<span style="white-space: nowrap">{text.escape(label)}</span>')


def open_in_stepper(found: Counterexample) -> OpenModel:
    """It joins the list of open models. The editor's equations come along, to be fixed there."""
    tab, rule = this_tab(), found.attempt.rule
    choice = tab.model.choice
    source = Source("counterexample", remark=rule.name)
    model = tab.open_example(Stepper(found.graph(), [rule], found.inputs), source)
    model.choose(choice.selecting([rule]))
    model.keep("counterexample", lambda: found)
    model.go_to_number(1)
    return model


def is_open(model: OpenModel, found: Counterexample) -> bool:
    return model.keep("counterexample", lambda: None) is found
