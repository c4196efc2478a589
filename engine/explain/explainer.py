"""Why not here? Asked of a node, or of a rule."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from engine.errors import BadInput
from engine.explain.around import attempt_around, attempt_blocked_by, distance, nearby
from engine.explain.finding import Cause, Finding, State, Survey
from engine.explain.lost import Lost, lost_anywhere, lost_at_node
from engine.explain.provenance import provenance
from engine.explain.what_if import WhatIf
from engine.model import Graph, Node
from engine.pattern import Check, Status, tree
from engine.rewrite import Attempt, Rule
from engine.stepping import Step, Stepper

_WATCHED_NEIGHBOURS = 8
_FIRST = (State.FAULT, State.MATCHES, State.LEFT_OUT, State.APPLIED, State.CONSUMED)


class Explainer:
    """Answers for the stepper's current step and rules. It changes nothing."""

    def __init__(self, stepper: Stepper) -> None:
        self.stepper, self.graph, self.here = stepper, stepper.graph.fork(), stepper.current
        self._what_if = WhatIf(stepper)
        self._enablers: dict[Finding, list[Attempt]] = {}

    def at_node(self, node: Node, rules: Sequence[Rule]) -> list[Finding]:
        """Those of `rules` that have a place for `node`, the nearest first.

        A node that a step has removed is explained as it was just before that step.
        """
        return sorted(self._findings(node, rules, insist=False), key=self._nearness)

    def rule_at_node(self, rule: Rule, node: Node) -> Finding:
        """Like `at_node`, but there is an answer even if the pattern has no such op."""
        return self._findings(node, [rule], insist=True)[0]

    def survey(self, rule: Rule) -> Survey:
        tried = (rule.attempt(self.graph, n) for n in self.graph.walk() if rule.starts_at(n))
        attempts = list(map(self.stepper.agenda.screened, tried))
        matches = [each for each in attempts if each.fired]
        siblings = {node for each in matches for node in each.matched}
        by_cause = defaultdict(list)
        for attempt in sorted(attempts, key=distance):
            failure = attempt.failure
            if failure and not (isinstance(failure.part, tree.Many) and attempt.node in siblings):
                finding = self._finding(attempt, attempt.node, self.here)
                by_cause[failure.cause or failure.text].append(finding)
        steps = self.here.path()[1:]
        return Survey(
            rule,
            rule in self.stepper.rules,
            [self._finding(each, each.node, self.here) for each in matches],
            [Cause(text, misses) for text, misses in by_cause.items()],
            [step for step in steps if step.origin.name == rule.name],
            [self._lost(lost, lost.match.node) for lost in lost_anywhere(self.stepper, rule)],
        )

    def enablers(self, finding: Finding) -> list[Attempt]:
        """Matches to apply first, in order, so that the rule fires. Empty if none were found."""
        if finding.state is not State.MISSES or finding.as_of is not self.here:
            return []
        if finding not in self._enablers:
            self._enablers[finding] = self._what_if.enablers(finding.attempt, finding.node)
        return self._enablers[finding]

    def rival(self, finding: Finding) -> Attempt | None:
        """The open match that a run would take first, at the cost of this one."""
        if finding.state is not State.MATCHES or finding.as_of is not self.here:
            return None
        return self._what_if.rival(finding.attempt)

    def _findings(self, node: Node, rules: Sequence[Rule], insist: bool) -> list[Finding]:
        as_of = self._last_with(node)
        graph = self.stepper.graph_at(as_of)
        node = graph.nodes[node.id]
        tried = {rule: _attempt(graph, rule, node, insist) for rule in rules}
        attempts = {r: self.stepper.agenda.screened(each) for r, each in tried.items() if each}
        around = nearby(graph, [node], _WATCHED_NEIGHBOURS)
        around += [check.node for each in attempts.values() for check in each.checks if check.node]
        findings = {rule: self._finding(each, node, as_of) for rule, each in attempts.items()}
        still_open = [r for r, each in attempts.items() if each.fired and as_of is self.here]
        others = [r for r in rules if r not in still_open and (insist or r in self.stepper.rules)]
        for rule, lost in lost_at_node(self.stepper, others, node, around).items():
            findings[rule] = self._lost(lost, node)
        return list(findings.values())

    def _last_with(self, node: Node) -> Step:
        if node.id in self.graph.nodes:
            return self.here
        remover = provenance(self.here.path(), node).removed_by
        if not (remover and remover.parent):
            raise BadInput(f"{node.label} is not in the model yet: a later step makes it.")
        return remover.parent

    def _finding(self, attempt: Attempt, node: Node, as_of: Step) -> Finding:
        is_on, step = attempt.rule in self.stepper.rules, None
        if not attempt.fired:
            state = State.FAULT if attempt.is_error else State.MISSES
        elif attempt.place in self.stepper.agenda.left_out:
            tries = (s for s in self.stepper.steps[1:] if s.origin.place == attempt.place)
            state, step = State.LEFT_OUT, next(tries, None)
        else:
            state = State.MATCHES if is_on else State.SWITCHED_OFF
        return Finding(state, attempt, node, as_of, is_on, step)

    def _lost(self, lost: Lost, node: Node) -> Finding:
        match, step = lost.match, lost.step
        assert step.parent
        state = State.APPLIED if step.origin.place == match.place else State.CONSUMED
        return Finding(state, match, node, step.parent, match.rule in self.stepper.rules, step)

    def _nearness(self, finding: Finding) -> tuple[object, ...]:
        """A pattern that takes any op has come less far than one that asked for this op."""
        _, matched, passed = distance(finding.attempt)
        ops = (check.part for check in finding.attempt.checks if isinstance(check.part, tree.Op))
        takes_anything = all(tree.ANYTHING in op.kinds for op in ops)
        rank = _FIRST.index(finding.state) if finding.state in _FIRST else len(_FIRST)
        is_a_step_away = finding.is_on and self.enablers(finding)
        return rank, not is_a_step_away, takes_anything, matched, not finding.is_on, passed


def _attempt(graph: Graph, rule: Rule, node: Node, insist: bool) -> Attempt | None:
    attempt = attempt_around(graph, rule, node)
    if attempt or not insist:
        return attempt
    return attempt_blocked_by(graph, rule, node) or _no_place(rule, node)


def _no_place(rule: Rule, node: Node) -> Attempt:
    labels = dict.fromkeys(op.label for op in rule.pattern.parts() if isinstance(op, tree.Op))
    wanted = f"the node should be {' or '.join(labels)}"
    text = f"{wanted}, but {node.label} is {node.kind}"
    check = Check(Status.FAILED, text.__str__, wanted, tree.top_ops(rule.pattern.roots[0])[0], node)
    return Attempt(rule, node, (check,))
