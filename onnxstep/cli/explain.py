"""`onnxstep explain`"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from engine import BadInput, Rule, Stepper, load
from engine.pattern import nearest
from onnxstep.catalogue.rule_files import load_rule_files
from onnxstep.cli.options import Model, Opset, RuleFiles
from onnxstep.wording.terminal import say, warn
from rules import select
from rules.catalogue import RULES, SETS


def explain(
    model: Model,
    rule_name: Annotated[
        str | None, typer.Option("--rule", metavar="NAME", help="The rule to ask about.")
    ] = None,
    node_name: Annotated[
        str | None,
        typer.Option("--node", metavar="NAME", help="A node, by its name or by an output's."),
    ] = None,
    rule_files: RuleFiles = None,
    rules: Annotated[
        str | None,
        typer.Option(help="The rules that count as switched on. [default: default,user]"),
    ] = None,
    opset: Opset = None,
    trace: Annotated[
        Path | None, typer.Option(metavar="F.json", help="Ask after the steps of this trace.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say why a rule does not fire: at one node, or anywhere in the model.

    With --node alone, list every rule that could apply there, the nearest miss first.
    """
    if rule_name is None and node_name is None:
        raise BadInput("Name a rule with --rule, a node with --node, or both.")
    if trace and opset is not None:
        raise BadInput("A trace has its own opset conversion: leave --opset out.")
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # a user's rule may print
        user_rules = load_rule_files(rule_files or [])
        if trace:
            stepper = _after_trace(model, trace, user_rules)
        else:
            if rule_name is not None:
                _rule_named(rule_name, user_rules)  # before a big model is loaded
            stepper = _at_start(model, opset, select("default,user", user_rules))
        if rules is not None:
            stepper.set_rules(select(rules, user_rules))
        answer = _answer(stepper, user_rules, rule_name, node_name, as_json)
    if as_json:
        say(json.dumps(answer, indent=2))


def _answer(
    stepper: Stepper, own: list[Rule], rule_name: str | None, node_name: str | None, as_json: bool
) -> object:
    """Print the answer as text, or return it as JSON data."""
    from engine.explain import Explainer, find_node
    from onnxstep.cli import explain_output as output
    from onnxstep.wording.explaining import askable_rules

    explainer = Explainer(stepper)
    rule = None if rule_name is None else _rule_named(rule_name, [*own, *stepper.rules])
    if node_name is None:
        assert rule
        survey = explainer.survey(rule)
        return (output.json_of_rule if as_json else output.of_rule)(explainer, survey)
    node = find_node(stepper, node_name)
    if rule:
        finding = explainer.rule_at_node(rule, node)
        tell = output.json_of_rule_at_node if as_json else output.of_rule_at_node
        return tell(explainer, finding)
    findings = explainer.at_node(node, askable_rules(stepper, own))
    return (output.json_of_node if as_json else output.of_node)(explainer, node, findings)


def _rule_named(name: str, own: list[Rule]) -> Rule:
    known = {**RULES, **{rule.name: rule for rule in own}}
    if name in known:
        return known[name]
    if name in (*SETS, "user"):
        raise BadInput(f'"{name}" is a set. Name one rule: `onnxstep rules` lists them.')
    hint = nearest(name, known) or " `onnxstep rules` lists them."
    raise BadInput(f'There is no rule "{name}".{hint}')


def _at_start(model: Path, opset: int | None, rules: list[Rule]) -> Stepper:
    graph = load(model)
    if opset is not None:
        from engine.files import convert_opset

        graph = convert_opset(graph, opset)
    return Stepper(graph, rules, check=False)


def _after_trace(model: Path, path: Path, user_rules: list[Rule]) -> Stepper:
    from engine.trace import read_trace, replay

    trace = read_trace(path)
    replayed = replay(load(model), trace, RULES, user_rules, check=False)
    for problem in replayed.problems:
        warn(f"warning: {problem}")
    return replayed.stepper
