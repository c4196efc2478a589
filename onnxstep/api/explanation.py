"""`onnxstep.explain`"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import engine
from engine import BadInput, Rule
from engine.explain import Explainer, find_node
from engine.pattern import nearest
from onnxstep.api.arguments import Model, Rules
from onnxstep.api.optimizing import Result
from onnxstep.api.stepper import Stepper
from onnxstep.wording import explanation_json, explanation_text
from onnxstep.wording.explaining import askable_rules
from onnxstep.wording.terminal import printable
from rules.catalogue import RULES, SETS


@dataclass(frozen=True)
class Explanation:
    """Why a rule does or does not fire. It prints as `text`."""

    text: str
    data: dict[str, Any]  # what `onnxstep explain --json` prints

    def __repr__(self) -> str:
        return self.text


def explanation(
    stepper: engine.Stepper, own: Sequence[Rule], rule_name: str | None, node_name: str | None
) -> Explanation:
    explainer = Explainer(stepper)
    rule = None if rule_name is None else rule_named(rule_name, [*stepper.rules, *own])
    node = None if node_name is None else find_node(stepper, node_name)
    if rule and node:
        finding = explainer.rule_at_node(rule, node)
        lines = explanation_text.of_rule_at_node(explainer, finding)
        data = explanation_json.of_rule_at_node(explainer, finding)
    elif rule:
        survey = explainer.survey(rule)
        lines = explanation_text.of_rule(explainer, survey)
        data = explanation_json.of_rule(explainer, survey)
    elif node:
        findings = explainer.at_node(node, askable_rules(stepper, own))
        lines = explanation_text.of_node(explainer, node, findings)
        data = explanation_json.of_node(explainer, node, findings)
    else:
        raise BadInput("Name a rule, a node, or both.")
    return Explanation(printable("\n".join(lines)), data)


def explain(
    model: Model | Result | engine.Stepper,
    rule: str | Rule | None = None,
    node: str | None = None,
    *,
    rules: Rules = "default",
) -> Explanation:
    """Say why `rule` does not fire at `node`, or anywhere; or which rules could apply at `node`.

    Of a result or a stepper it asks at the current step. Of a model it asks before any step, with
    `rules` switched on.
    """
    own = [rule] if isinstance(rule, Rule) else []
    stepper = model.stepper if isinstance(model, Result) else model
    if not isinstance(stepper, engine.Stepper):
        stepper = Stepper(stepper, rules, check=False)
        stepper.set_rules([*(each for each in own if each not in stepper.rules), *stepper.rules])
    return explanation(stepper, own, rule.name if isinstance(rule, Rule) else rule, node)


def rule_named(name: str, own: Sequence[Rule]) -> Rule:
    known = {**RULES, **{rule.name: rule for rule in own}}
    if name in known:
        return known[name]
    if name in (*SETS, "user"):
        raise BadInput(f'"{name}" is a set. Name one rule: `onnxstep rules` lists them.')
    hint = nearest(name, known) or " `onnxstep rules` lists them."
    raise BadInput(f'There is no rule "{name}".{hint}')
