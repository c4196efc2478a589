"""The cost of the model at every step. A step costs a look at its patch, not at the model."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from math import prod
from typing import NamedTuple

from engine.costs import formulas
from engine.costs.sizes import Sizes, SizeUnknown, shape_probe, typical_inputs
from engine.model import Fact, Node
from engine.rewrite import Patch
from engine.runtime import Failure, evaluator
from engine.shapes import Changes
from engine.stepping import Step, Stepper

NO_FORMULA = "No formula"
NO_SHAPE = "Unknown shapes"


class Cost(NamedTuple):
    nodes: int = 0  # constants not counted
    parameters: int = 0  # the elements of all constants
    flops: int = 0
    bytes_moved: int = 0
    unestimated: int = 0  # nodes whose FLOPs or bytes are missing from the sums

    def plus(self, other: Cost, times: int = 1) -> Cost:
        return Cost(*(a + times * b for a, b in zip(self, other, strict=True)))

    def minus(self, other: Cost) -> Cost:
        return self.plus(other, -1)


class _Entry(NamedTuple):
    node: Node
    cost: Cost
    gap: str = ""  # why the estimate is incomplete


class Ledger:
    """Once made, it follows the history on tables of its own, and never moves the stepper.

    Making one runs the original model once if some dims depend on the data.
    The nodes in the bodies of If, Loop and Scan are counted once each.
    """

    def __init__(self, stepper: Stepper) -> None:
        self.stepper, self._at, graph = stepper, stepper.steps[0], stepper.original
        self._inputs, self.sizes = stepper.inputs, Sizes(stepper)
        self._pinned = stepper.graph.pinned
        self._facts: dict[str, Fact | None] = dict(graph.facts)
        nodes = list(graph.nodes.values())
        values = (name for node in graph.members(graph.main) for name in node.outputs)
        unsized = [name for name in values if self.sizes.lacks_a_dim(graph.fact(name))]
        if unsized:
            with evaluator(shape_probe(graph, unsized)) as run:
                shapes = run(typical_inputs(stepper).values).only
            if not isinstance(shapes, Failure):
                for name, shape in zip(unsized, shapes, strict=True):
                    self.sizes.learn(self._facts[name], shape.tolist())
        self.has_bodies = any(node.bodies for node in nodes)
        self._entries: dict[int, _Entry] = {}
        self._touching: dict[str, set[int]] = defaultdict(set)  # who reads or writes a value
        self._total = Cost(parameters=sum(t.array.size for t in graph.main.defaults.values()))
        self._exchange((), nodes, {})
        self._costs = {self._at: self._total}

    def is_for(self, stepper: Stepper) -> bool:
        """False once the model, its input settings or its pinned dims have changed."""
        return stepper is self.stepper and (
            stepper.inputs is self._inputs and stepper.graph.pinned == self._pinned
        )

    def cost(self, step: Step) -> Cost:
        if step not in self._costs:
            self._goto(step)
        return self._costs[step]

    def change(self, step: Step) -> Cost:
        """What this one step added; negative where it saved."""
        return self.cost(step).minus(self.cost(step.parent or step))

    def gaps(self, step: Step) -> Counter[tuple[str, str]]:
        """How many nodes could not be estimated, by (reason, op)."""
        if not self.cost(step).unestimated:
            return Counter()
        self._goto(step)
        return Counter((each.gap, each.node.kind) for each in self._entries.values() if each.gap)

    def _goto(self, target: Step) -> None:
        ahead = []
        while target is not self._at:
            if target.parent and target.number >= self._at.number:
                ahead.append(target)
                target = target.parent
            else:
                patch, parent = self._at.patch, self._at.parent
                assert parent
                self._exchange(patch.new_nodes, patch.old_nodes, patch.facts_before)
                self._arrive(parent)
        for step in reversed(ahead):
            patch = step.patch
            self._carry_sizes_over(patch)
            self._exchange(patch.old_nodes, patch.new_nodes, patch.facts_after or {})
            self._arrive(step)

    def _carry_sizes_over(self, patch: Patch) -> None:
        """A step may give a dim a new symbol, but the value is as large as it was."""
        after = patch.facts_after or {}
        for old, new in (*patch.replaced, *zip(after, after, strict=True)):
            with suppress(SizeUnknown):
                self.sizes.learn(after.get(new), self._shape(old))

    def _arrive(self, step: Step) -> None:
        self._at, self._costs[step] = step, self._total

    def _exchange(self, removed: Iterable[Node], added: Iterable[Node], facts: Changes) -> None:
        for node in removed:
            self._remove(node)
        reshaped = {id for name in facts for id in self._touching.get(name, ())}
        staying = [self._entries[id].node for id in reshaped]
        for node in staying:
            self._remove(node)
        self._facts.update(facts)
        for node in (*added, *staying):
            self._entries[node.id] = entry = self._estimate(node)
            self._total = self._total.plus(entry.cost)
            for name in (*node.inputs, *node.outputs):
                self._touching[name].add(node.id)

    def _remove(self, node: Node) -> None:
        self._total = self._total.minus(self._entries.pop(node.id).cost)
        for name in (*node.inputs, *node.outputs):
            self._touching[name].discard(node.id)

    def _estimate(self, node: Node) -> _Entry:
        if node.tensor:
            return _Entry(node, Cost(parameters=node.tensor.array.size))
        if node.kind in formulas.FREE:
            return _Entry(node, Cost(nodes=1))
        flops, moved, gap = None, 0, ""
        try:
            flops = formulas.flops(node, self._shape)
            gap = NO_FORMULA if flops is None else ""
            moved = formulas.bytes_moved(node, self._bytes)
        except SizeUnknown:
            gap = gap or NO_SHAPE
        return _Entry(node, Cost(1, 0, flops or 0, moved, int(bool(gap))), gap)

    def flops_of(self, nodes: Iterable[Node]) -> int:
        """Of nodes of the original model, before `cost` is asked for any later step."""
        return sum(self._entries[node.id].cost.flops for node in nodes)

    def _shape(self, name: str) -> tuple[int, ...]:
        return self.sizes.shape(self._facts.get(name))

    def _bytes(self, name: str) -> int:
        fact = self._facts.get(name)
        if fact is None or fact.dtype is None:
            raise SizeUnknown
        return prod(self._shape(name)) * fact.dtype.itemsize
