"""What the solver has said of a rule. A step's verdict is about one model, and this is not."""

from concurrent.futures import Future

from engine import Rule
from engine.proof import Proof
from onnxstep.catalogue.proofs import known_of
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.widgets import text


def proofs_of(model: OpenModel) -> dict[Rule, Future[Proof]]:
    """Those that the editor has asked for."""
    return model.keep("proofs", dict)


def show_known(rule: Rule, model: OpenModel | None = None) -> None:
    asked = proofs_of(model).get(rule) if model else None
    if known := asked.result() if asked and asked.done() else known_of(rule):
        text.caption("The rule is ", text.tag("b", known.status.words), ": ", known.scope)
    else:
        text.caption("The solver has not seen this rule. Check it under “Write a rule”.")


def show_proof(proof: Proof) -> None:
    show = text.success if proof.status.is_proof else text.info
    show(text.tag("b", proof.status.words.capitalize()), ": ", proof.scope)
