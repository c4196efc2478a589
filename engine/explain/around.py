"""Try a rule so that a given node plays a part in it, any part.

The matcher starts at a pattern's last op. Asked about the Conv of a Conv and a BatchNormalization,
this follows the Conv's readers down to where the matcher can start.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

from engine.model import COMMUTATIVE, Graph, Node
from engine.pattern import Check, Part, Status, tree
from engine.rewrite import Attempt, Rule

_MOST_NEIGHBOURS = 64
_READERS_NAMED = 3

Use = tuple[tree.Op, int]  # an op of the pattern, and one of its inputs


def attempt_around(graph: Graph, rule: Rule, node: Node) -> Attempt | None:
    """The nearest attempt that involves `node`. None if the pattern has no place for its op."""
    return min(_Climb(graph, rule, node).attempts(), key=distance, default=None)


def attempt_blocked_by(graph: Graph, rule: Rule, node: Node) -> Attempt | None:
    """The nearest attempt that fails because `node` stands where something else should."""
    starts = filter(rule.starts_at, nearby(graph, [node], up=False))
    attempts = (rule.attempt(graph, start) for start in starts)
    blocked = (each for each in attempts if each.failure and each.failure.node is node)
    return min(blocked, key=distance, default=None)


def distance(attempt: Attempt) -> tuple[bool, int, int]:
    """Sorts the nearest first."""
    passed = sum(check.status is Status.PASSED for check in attempt.checks)
    return not attempt.fired, -len(attempt.matched), -passed


def readers_of(graph: Graph, node: Node) -> list[Node]:
    found = {each for name in node.outputs for each in graph.readers(name).values()}
    return sorted(found, key=graph.order)


def nearby(
    graph: Graph,
    nodes: Iterable[Node],
    most: int = _MOST_NEIGHBOURS,
    up: bool = True,
    down: bool = True,
) -> list[Node]:
    """`nodes`, then the ops around them, the nearest first."""
    found = list(dict.fromkeys(nodes))
    for node in found:
        above = [graph.producer(name) for name in node.inputs] if up else []
        for other in (*above, *(readers_of(graph, node) if down else ())):
            if len(found) >= most:
                return found
            if other and not other.tensor and other not in found:
                found.append(other)
    return found


class _Climb:
    def __init__(self, graph: Graph, rule: Rule, node: Node) -> None:
        self.graph, self.rule, self.node = graph, rule, node
        self.seen: set[tuple[Part, Node]] = set()
        self.dead_ends: list[Attempt] = []

    def attempts(self) -> list[Attempt]:
        parts = [part for part in self.rule.pattern.parts() if _fits(part, self.node)]
        found = [attempt for part in parts for attempt in self._from(part, self.node, ())]
        about_it = [each for each in found if not each.fired or self._involves(each)]
        return about_it or self.dead_ends or found

    def _from(self, part: Part, node: Node, checks: tuple[Check, ...]) -> Iterator[Attempt]:
        if (part, node) in self.seen:
            return
        self.seen.add((part, node))
        first, *others = self.rule.pattern.roots
        if part in tree.top_ops(first):
            yield self._start_at(node)
        elif any(part in tree.top_ops(root) for root in others):
            starts = filter(self.rule.starts_at, nearby(self.graph, [node]))
            yield from filter(self._involves, map(self._start_at, starts))
        subject = _subject(self.rule.pattern, part)
        said = "is a constant" if node.tensor else f"comes from {node.kind} (node {node.label})"
        checks = (*checks, Check(Status.PASSED, f"{subject} {said}".__str__, "", part, node))
        uses = _uses(self.rule.pattern).get(part, [])
        readers = readers_of(self.graph, node)
        onward = [(use[0], each) for use in uses for each in readers if _reads(use, each, node)]
        for op, reader in islice(onward, _MOST_NEIGHBOURS):
            yield from self._from(op, reader, checks)
        if not onward:
            self._dead_end(subject, uses, readers, checks)

    def _start_at(self, node: Node) -> Attempt:
        """A group is matched at its first sibling. The failure at a later one points that way."""
        attempt = self.rule.attempt(self.graph, node)
        while (failure := attempt.failure) and isinstance(failure.part, tree.Many):
            if failure.node is None or failure.node.position >= attempt.node.position:
                break
            attempt = self.rule.attempt(self.graph, failure.node)
        return attempt

    def _involves(self, attempt: Attempt) -> bool:
        return self.node in (*attempt.matched, *(check.node for check in attempt.checks))

    def _dead_end(
        self, subject: str, uses: list[Use], readers: list[Node], checks: tuple[Check, ...]
    ) -> None:
        node = checks[-1].node
        assert node
        if uses:
            wanted = (
                f"{subject} should be read by {' or '.join(sorted({op.label for op, _ in uses}))}"
            )
            if any(op.accepts(reader) for op, _ in uses for reader in readers):
                wanted += f" as its input {uses[0][1]}"
            text = f"{wanted}, but {self._read_by(node, readers)}"
            failure = Check(
                Status.FAILED, text.__str__, wanted, uses[0][0], next(iter(readers), node)
            )
        else:
            text = f"{self.rule.pattern.roots[0]} should be found beside it"
            failure = Check(Status.FAILED, text.__str__, text, self.rule.pattern.roots[0], node)
        matched = tuple(check.node for check in checks if check.node and not check.node.tensor)
        self.dead_ends.append(Attempt(self.rule, node, (*checks, failure), matched))

    def _read_by(self, node: Node, readers: list[Node]) -> str:
        if not readers:
            leaves = any(map(self.graph.is_output, node.outputs))
            return "is only an output" if leaves else "nothing reads it"
        named = [f"{each.kind} (node {each.label})" for each in readers[:_READERS_NAMED]]
        more = len(readers) - len(named)
        return f"is read by {', '.join(named)}" + (f" and {more} more" if more else "")


def _fits(part: Part, node: Node) -> bool:
    if isinstance(part, tree.Op):
        return part.accepts(node)
    return isinstance(part, tree.Const | tree.Full) and node.tensor is not None


def _reads(use: Use, reader: Node, node: Node) -> bool:
    op, index = use
    if not op.accepts(reader):
        return False
    if reader.kind in COMMUTATIVE or isinstance(op.inputs[index], tree.Star):
        return True
    return index < len(reader.inputs) and reader.inputs[index] in node.outputs


@lru_cache(maxsize=512)
def _uses(pattern: tree.Pattern) -> dict[Part, list[Use]]:
    uses = defaultdict(list)
    for op in pattern.parts():
        if isinstance(op, tree.Op):
            for index, operand in enumerate(op.inputs):
                for part in _unwrapped(operand):
                    uses[part].append((op, index))
    return uses


def _unwrapped(part: Part) -> list[Part]:
    if isinstance(part, tree.Op) or not part.children:
        return [part]
    return [each for child in part.children for each in _unwrapped(child)]


def _subject(pattern: tree.Pattern, part: Part) -> str:
    """The pattern's name for the value that `part` stands for."""
    names = (getattr(each, "name", "") for each in pattern.parts() if part in _unwrapped(each))
    return next((name for name in names if name and name != "_"), "the value")
