"""Where a run fell short of what was asked of it."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from engine.check import Verdict
from engine.model import Node, each_node, function_of
from engine.rewrite import is_function_op
from engine.stepping.optimizer import Optimized
from engine.stepping.run import Reason
from engine.stepping.stepper import Stepper


class Remainder(NamedTuple):
    """Nodes of a forbidden op that are still there, for one reason."""

    op: str
    reason: str
    nodes: list[Node]


def shortfalls(stepper: Stepper, run: Optimized) -> list[str]:
    """Empty if the run ended by itself, with every step taken and everything checked."""
    outcomes = [step.outcome for step in stepper.current.path()[1:]]
    unchecked = sum(o.verdict is Verdict.UNCHECKED and not o.is_accepted for o in outcomes)
    left_out, outputs = len(run.left_out) + len(run.faults), run.outputs
    why = ", as the model cannot be run" * bool(
        stepper.checker and stepper.checker.baseline.failure
    )
    found = {
        f"{unchecked} {'step is' if unchecked == 1 else 'steps are'} unchecked": unchecked,
        f"the outputs are unchecked{why}": outputs.verdict is Verdict.UNCHECKED
        and not outputs.is_accepted,
        "the outputs differ": outputs.verdict is Verdict.DIFFERS,
        f"{left_out} {'step was' if left_out == 1 else 'steps were'} left out": left_out,
        f"the run stopped early ({run.stop.reason})": run.stop.reason is not Reason.NOTHING_LEFT,
    }
    return [sentence for sentence, holds in found.items() if holds]


def forbidden_left(stepper: Stepper) -> list[Remainder]:
    graph, forbidden = stepper.graph, stepper.target.forbidden
    found: dict[tuple[str, str], list[Node]] = defaultdict(list)
    for node in graph.walk() if forbidden else ():
        if node.kind in forbidden and not node.tensor:
            found[node.kind, _why_it_stays(stepper, node)].append(node)
        elif function := function_of(graph, node):
            for op in forbidden & {each.op_type for each in each_node(function.node)}:
                found[op, f"it is in the function {function.name}, which is not inlined"].append(
                    node
                )
    return [Remainder(*key, nodes) for key, nodes in sorted(found.items(), key=lambda e: e[0])]


def _why_it_stays(stepper: Stepper, node: Node) -> str:
    lowerings = [rule for rule in stepper.rules if rule.lowering and rule.starts_at(node)]
    for rule in sorted(lowerings, key=lambda each: not each.lowered_ops):
        attempt = rule.attempt(stepper.graph, node)
        if attempt.fired and attempt.place in stepper.agenda.left_out:
            return f"{rule.name} was left out, as its step differs"
        if attempt.failure is None:
            return f"the run has not come to {rule.name} yet"
        if rule.lowered_ops or is_function_op(node):
            return f"{rule.name} does not apply: {attempt.failure.text}"
    return "no lowering exists"
