"""Search and proof, as the commands, the editor, the lessons and the table of proofs run them."""

from engine import BadInput, Rule
from engine.counterexample import INSTANCES, Findings, search
from engine.proof import Proof, ProofStatus, prove
from onnxstep.catalogue.examples import example, near_miss
from rules.catalogue import RULES


def check_rule(rule: Rule, instances: int | None = None) -> Proof:
    """A proof leaves shapes and settings to the search, so none stands on a shortened one."""
    proof = prove(search_rule(rule, instances))
    if proof.status.is_proof and (instances or INSTANCES) < INSTANCES:
        whole = search_rule(rule)
        if whole.counterexample:
            return prove(whole)
        if not whole.passed:
            proof.status = ProofStatus.NOT_PROVED
            proof.scope = f"a longer search does not pass. {whole.summary}"
    return proof


def search_rule(rule: Rule, instances: int | None = None) -> Findings:
    """For a rule of the catalogue, its example and its near miss are varied as well."""
    try:
        examples = (
            [example(rule.name), near_miss(rule.name)] if rule is RULES.get(rule.name) else []
        )
    except BadInput:
        examples = []
    return search(rule, [each.load() for each in examples], instances or INSTANCES)
