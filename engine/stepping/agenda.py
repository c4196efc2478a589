"""Which matches are open. After a patch, only attempts that looked at what changed are redone.

An attempt's `depends_on` holds these keys:
    name                 the value's producer and facts
    ("readers", name)    who reads it
    ("unread", name)     whether its last reader has gone
    (op_type, name)      its readers of that op
    a signature or fact  the nodes that have it
"""

from __future__ import annotations

import copy
import heapq
import math
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from engine.model import Graph, Node, Position
from engine.pattern import Outline, may_fit, outline
from engine.rewrite import Attempt, Patch, Place, Rule
from engine.stepping.near_miss import NearMiss, near_miss
from engine.stepping.target import Target, screened

_CROWD = 64  # one reader more or less changes nothing for a value that has this many
_MANY_INPUTS = 256

Task = tuple[bool, int]  # (whether for the late rules, node id)
Turn = tuple[bool, Position]  # (whether it comes with the late rules, the node's order)


class Agenda:
    """Matches come in a fixed order: late rules last, then by node, then by rule."""

    def __init__(self, graph: Graph, rules: Sequence[Rule], target: Target | None = None) -> None:
        self.graph, self.rules, self.target = graph, tuple(rules), target or Target()
        self._unwanted = self.target.unwanted(rules)
        self.left_out: set[Place] = set()
        self._rules_by_kind: dict[tuple[bool, str], list[Rule]] = {}
        self._rules_by_outline: dict[tuple[bool, Outline], list[Rule]] = {}
        self.reset()

    def reset(self) -> None:
        """Forget everything; the next question starts from scratch."""
        self._started = False
        self._news: list[Patch] = []
        self._found: dict[Task, list[Attempt]] = {}  # matches, and attempts of faulty rules
        self._watchers: dict[Hashable, set[tuple[Task, Rule | None]]] = defaultdict(set)
        # Rules that failed, with their near misses, while nothing that they looked at has changed.
        self._failed: dict[Task, dict[Rule, NearMiss | None]] = {}
        self._queue: list[tuple[Turn, Task]] = []  # tasks to do, and those with finds
        self._queued: dict[Task, Turn] = {}
        self._stale: set[Task] = set()

    def on(self, graph: Graph) -> Agenda:
        """This agenda, moved to a graph that is equal to its own."""
        other = copy.copy(self)
        other.graph = graph
        return other

    def first(self) -> Attempt | None:
        """The next match, or the attempt of a faulty rule if that comes first."""
        self._start()
        while self._queue:
            turn, task = self._queue[0]
            if self._queued.get(task) == turn:
                if task[1] in self.graph.nodes and (attempt := next(self._try(task), None)):
                    return attempt
                del self._queued[task]
                self._stale.discard(task)
                self._found.pop(task, None)
            heapq.heappop(self._queue)
        return None

    def all(self) -> list[Attempt]:
        """Every match, and every attempt of a faulty rule. Their patches may be out of date."""
        self.catch_up()
        tasks = sorted(self._found, key=lambda task: (self._queued[task], task))
        return [attempt for task in tasks for attempt in self._found[task]]

    def near_misses(self) -> list[NearMiss]:
        self.catch_up()
        present = (failed for (_, id), failed in self._failed.items() if id in self.graph.nodes)
        return [miss for failed in present for miss in failed.values() if miss]

    def catch_up(self, seconds: float = math.inf) -> bool:
        """Do the work of `all` for about that long. True when none is left."""
        self._start()
        deadline = time.monotonic() + seconds
        while self._stale and time.monotonic() < deadline:
            task = self._stale.pop()
            self._found.pop(task, None)
            if task[1] in self.graph.nodes and (found := list(map(_light, self._try(task)))):
                self._found[task] = found
            else:
                self._queued.pop(task, None)
        return not self._stale

    @property
    def is_exhausted(self) -> bool:
        """Whether it is known, without looking any further, that no match is open."""
        return self._started and not (self._news or self._stale or self._found)

    def changed(self, patches: Sequence[Patch]) -> None:
        """Note that `patches` were just applied or undone. The next question does the work."""
        if self._started:
            self._news += patches
            is_cheaper_anew = len(self._news) > len(self.graph.nodes) // 4 + 8
            if is_cheaper_anew or any(patch.is_global for patch in patches):
                self._started = False

    def _follow(self, patch: Patch) -> None:
        graph, nodes = self.graph, [*patch.old_nodes, *patch.new_nodes]
        keys: set[Hashable] = set(patch.facts_before)
        touched = {node.id for node in nodes}
        moved: dict[Node, list[str]] = {}  # of a wide node, only the inputs that were exchanged
        for old, new in patch.rewired:
            if new.is_wide_copy_of(old):
                moved[old] = moved[new] = [n for pair in new.changed_inputs(old) for n in pair]
        for node in nodes:
            keys.update(node.outputs)
            inputs = moved.get(node, node.inputs)
            for name in (*inputs, *(n for body in node.bodies.values() for n in body.outputs)):
                keys.add((node.op_type, name))
                if len(graph.readers(name)) <= _CROWD + len(nodes):
                    keys.add(("readers", name))
                if not graph.is_read(name):
                    keys.add(("unread", name))
            if node.tensor:  # its readers' signatures have changed
                touched.update(graph.readers(node.outputs[0]))
            scope = node.scope
            while scope.parent:  # what a body holds decides what its owner is
                touched.add(scope.owner)
                scope = scope.parent
            if node.id in graph.nodes and node.bodies:
                touched.update(each.id for each in graph.nested(graph.nodes[node.id]))
        keys.update(graph.by_signature.key(graph.nodes[id]) for id in touched if id in graph.nodes)
        keys.update(fact for name in list(keys) if (fact := graph.facts.get(name)) and fact.content)  # type: ignore[call-overload]
        tasks = {(late, id) for id in touched for late in (False, True)}
        for task in tasks:
            self._failed.pop(task, None)
        for key in keys:
            for task, rule in self._watchers.pop(key, ()):
                if rule:
                    self._failed.get(task, {}).pop(rule, None)
                tasks.add(task)
        self._redo(tasks)

    def screened(self, attempt: Attempt) -> Attempt:
        """A near miss in place of a match that the target rules out."""
        return screened(attempt, self.graph, self._unwanted)

    def redo_node(self, node: Node) -> None:
        if self._started:
            self._redo([(False, node.id), (True, node.id)])

    def _start(self) -> None:
        if not self._started:
            self.reset()
            self._started = True
            self._redo((late, id) for id in self.graph.nodes for late in (False, True))
        while self._news:
            self._follow(self._news.pop())

    def _redo(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            late, id = task
            node = self.graph.nodes.get(id)
            if node is None:
                self._found.pop(task, None)
            elif self._rules_for(late, node):
                self._stale.add(task)
                # Else each late step on one of its inputs would have all of them matched again.
                turn = late or len(node.inputs) > _MANY_INPUTS, self.graph.order(node)
                if self._queued.get(task) != turn:
                    self._queued[task] = turn
                    heapq.heappush(self._queue, (turn, task))

    def _rules_for(self, late: bool, node: Node) -> list[Rule]:
        key = (late, node.kind)
        if key not in self._rules_by_kind:
            fitting = [rule for rule in self.rules if rule.late == late and rule.starts_at(node)]
            self._rules_by_kind[key] = [r for r in fitting if self.target.applies_at(r, node)]
        return self._rules_by_kind[key]

    def _candidates(self, late: bool, node: Node) -> list[Rule]:
        key = (late, outline(self.graph, node))
        if key not in self._rules_by_outline:
            fitting = [r for r in self._rules_for(late, node) if may_fit(r.pattern, key[1])]
            self._rules_by_outline[key] = fitting
        return self._rules_by_outline[key]

    def _try(self, task: Task) -> Iterator[Attempt]:
        node, failed = self.graph.nodes[task[1]], self._failed.setdefault(task, {})
        for name in node.leading_inputs:  # their producers decide the outline
            self._watchers[name].add((task, None))
        for rule in self._candidates(task[0], node):
            is_left_out = self.left_out and (rule.name, rule.digest, node.outputs) in self.left_out
            if rule not in failed and not is_left_out:
                attempt, watcher = self.screened(rule.attempt(self.graph, node)), (task, rule)
                for key in attempt.depends_on:
                    self._watchers[key].add(watcher)
                attempt.depends_on.clear()
                if attempt.fired or attempt.is_error:
                    yield attempt
                else:
                    failed[rule] = near_miss(attempt)


def _light(attempt: Attempt) -> Attempt:
    """Otherwise the list of open matches could hold the model's weights several times over."""
    if attempt.patch and attempt.patch.is_heavy:
        attempt.patch = attempt.patch.without_weights()
    return attempt
