"""`onnxstep explain`"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from engine import BadInput, Rule, Stepper, load
from onnxstep.api.explanation import explanation, rule_named
from onnxstep.catalogue.rule_files import load_rule_files
from onnxstep.cli.options import Model, Opset, RuleFiles
from onnxstep.wording.rule_warnings import rule_warnings
from onnxstep.wording.terminal import say, warn
from rules import select
from rules.catalogue import RULES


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
        for sentence in rule_warnings(user_rules):
            warn(f"warning: {sentence}")
        if trace:
            stepper = _after_trace(model, trace, user_rules)
        else:
            if rule_name is not None:
                rule_named(rule_name, user_rules)  # before a big model is loaded
            stepper = _at_start(model, opset, select("default,user", user_rules))
        if rules is not None:
            stepper.set_rules(select(rules, user_rules))
        answer = explanation(stepper, user_rules, rule_name, node_name)
    say(json.dumps(answer.data, indent=2) if as_json else answer.text)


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
