"""What other open matches would do to this one. Each answer is found by trying it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from engine.explain.around import attempt_around, nearby, readers_of
from engine.model import Graph, Node
from engine.rewrite import Attempt, Patch, Rule
from engine.stepping import Stepper

_LONGEST_CHAIN = 12
_MOST_UPSTREAM = 16
_MOST_READERS = 8


class WhatIf:
    """Valid while the stepper stays at its step, with its rules."""

    def __init__(self, stepper: Stepper) -> None:
        self.stepper, self.graph = stepper, stepper.graph.fork()
        self._open: dict[Node, list[Attempt]] = {}

    def enablers(self, miss: Attempt, asked: Node) -> list[Attempt]:
        """Matches after which the rule fires here. The first is open, and each opens the next."""
        node = asked if asked in miss.matched else miss.node
        for match in self._open_at(self._surroundings(miss)):
            if self._fires_after(match, miss.rule, node):
                return [match]
        return self._chain(miss, node)

    def rival(self, match: Attempt) -> Attempt | None:
        """An open match that a run takes before `match`, and that takes it away."""
        rules = self.stepper.rules

        def turn(each: Attempt) -> tuple[object, ...]:
            return each.rule.late, self.graph.order(each.node), rules.index(each.rule)

        earlier = (each for each in self._open_at(match.matched) if turn(each) < turn(match))
        taking = (each for each in earlier if not self._fires_after(each, match.rule, match.node))
        return min(taking, key=turn, default=None)

    def _chain(self, miss: Attempt, node: Node) -> list[Attempt]:
        """Rewrite whatever is in the way, again and again, as when a constant takes three folds."""
        chain: list[Attempt] = []
        attempt: Attempt | None = miss
        graph = self.graph
        while attempt and attempt.failure and len(chain) < _LONGEST_CHAIN:
            obstacle = attempt.failure.node
            if obstacle is None or obstacle in attempt.matched:
                return []
            upstream = nearby(graph, [obstacle], _MOST_UPSTREAM, down=False)
            matches = self._matches_at(graph, upstream) if chain else self._open_at(upstream)
            if (match := next(matches, None)) is None:
                return []
            assert match.patch
            graph = match.patch.after(graph)
            chain.append(match)
            attempt = attempt_after(graph, match.patch, miss.rule, node)
        return chain if attempt and attempt.fired else []

    def _fires_after(self, match: Attempt, rule: Rule, node: Node) -> bool:
        assert match.patch
        attempt = attempt_after(match.patch.after(self.graph), match.patch, rule, node)
        return bool(attempt and attempt.fired)

    def _surroundings(self, miss: Attempt) -> list[Node]:
        graph = self.graph
        obstacle = miss.failure and miss.failure.node
        operands = (graph.producer(name) for node in miss.matched for name in node.inputs)
        readers = (
            each for node in miss.matched for each in readers_of(graph, node)[:_MOST_READERS]
        )
        return [
            node for node in dict.fromkeys([obstacle, *miss.matched, *operands, *readers]) if node
        ]

    def _open_at(self, nodes: Iterable[Node]) -> Iterator[Attempt]:
        for node in nodes:
            if node not in self._open:
                self._open[node] = list(self._matches_at(self.graph, [node]))
            yield from self._open[node]

    def _matches_at(self, graph: Graph, nodes: Iterable[Node]) -> Iterator[Attempt]:
        rules, left_out = self.stepper.rules, self.stepper.agenda.left_out
        attempts = (r.attempt(graph, n) for n in nodes for r in rules if r.starts_at(n))
        return (each for each in attempts if each.fired and each.place not in left_out)


def attempt_after(graph: Graph, patch: Patch, rule: Rule, node: Node) -> Attempt | None:
    """The rule at `node` or, if `patch` has just removed that, at a like node that it added."""
    if node.id in graph.nodes:
        return attempt_around(graph, rule, graph.nodes[node.id])
    heirs = (each for each in patch.added if each.kind == node.kind)
    attempts = list(filter(None, (attempt_around(graph, rule, heir) for heir in heirs)))
    return max(attempts, key=lambda attempt: attempt.fired, default=None)
