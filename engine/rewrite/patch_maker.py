"""From a rule's results to a valid patch, or to the reason why there is none."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from engine.errors import Decline, InvalidRewrite
from engine.model import Node, function_of, is_standard
from engine.pattern import op
from engine.rewrite.patch import Patch
from engine.rewrite.placement import place
from engine.rewrite.plan import Plan, renamed

_NAMED_READERS = 32  # with more readers than this, a message counts them


class StillRead(Decline):
    """The matched `node` would have to stay."""

    def __init__(self, message: str, node: Node) -> None:
        super().__init__(message, "a matched value is read elsewhere")
        self.node = node


class PatchMaker:
    """Replaces the values `roots`. Outputs of the graph, and of bodies, keep their names."""

    def __init__(self, plan: Plan, roots: Sequence[str], matched: Iterable[Node]) -> None:
        self.plan, self.site, self.graph = plan, plan.site, plan.graph
        self.roots = roots
        self.matched = sorted(set(matched), key=self.graph.order)
        producers = (self.graph.producer(name) for name in roots)
        self.root_nodes = list(dict.fromkeys(node for node in producers if node))
        self.removed = {node.id: node for node in self.root_nodes}
        self.renames: dict[str, str] = {}  # of values that are in the graph now
        self.needed: set[str] = set()  # values in the graph that the replacement reads

    def make(self, results: Sequence[Any], consumed: Iterable[Node] = ()) -> Patch:
        """`consumed` are matched nodes that must go if the rewrite is to be worth making."""
        graph, plan = self.graph, self.plan
        replaced = self._connect(results)
        planned = plan.nodes
        self._check_other_outputs(replaced)
        self._remove_dead()
        if any(node.tensor is None and node.op_type != "Identity" for node in planned):
            self._check_consumed(consumed)
        added, rewired = place(
            graph,
            self.root_nodes,
            [renamed(node, self.renames) for node in planned],
            self._rewired(),
            self.removed,
            self.needed,
        )
        return Patch(
            scope=plan.scope,
            matched=self.matched,
            removed=list(self.removed.values()),
            added=added,
            rewired=rewired,
            replaced=replaced,
            planned=planned,
            next_ids=(graph.next_id, plan.importer.next_id + 1),
            graph_version=graph.version,
        )

    def _connect(self, results: Sequence[Any]) -> list[tuple[str, str]]:
        """Give each root's readers the value that replaces it."""
        plan, graph = self.plan, self.graph
        dropped = (root for root, new in zip(self.roots, results, strict=True) if new is None)
        if kept := graph.annotated.intersection(dropped):
            raise Decline(f"a quantisation annotation names {min(kept)}", "an annotation names it")
        pairs = [
            (root, plan.add(result, graph.fact(root).dtype))
            for root, result in zip(self.roots, results, strict=True)
            if root and result is not None
        ]
        taken_over: dict[str, str] = {}  # a new value -> the root whose name it takes
        made = {name for node in plan.nodes for name in node.outputs}
        passed_on = {n for node in plan.nodes for b in node.bodies.values() for n in b.outputs}
        read = {name for node in plan.nodes for name in node.inputs}
        self.needed = (read | passed_on | {name for _, name in pairs}) - made - {""}
        if circular := self.needed.intersection(
            n for node in self.root_nodes for n in node.outputs
        ):
            problem = f"the replacement would be computed from {min(circular)}, which it replaces"
            if len(self.roots) == 1 and self.roots[0] in circular:  # on any model
                raise InvalidRewrite(f"{problem}: that is a cycle")
            raise Decline(problem, "that would make a cycle")
        for root, name in pairs:
            self._check_type(root, name)
            self.site.depends_on.update([("readers", root), ("readers", name)])
            if name in made and name not in taken_over and name not in passed_on:
                taken_over[name] = root
            elif not graph.keeps_name(root):
                self.renames[root] = name
            elif self._can_rename(name):
                self.renames[name] = root
            else:
                taken_over[self._identity(root, name)] = root
        plan.rename(taken_over)
        for names in (taken_over, self.renames):
            self.renames = {old: names.get(new, new) for old, new in self.renames.items()}
        return [(root, taken_over.get(name, name)) for root, name in pairs]

    def _check_type(self, root: str, name: str) -> None:
        old, new = self.graph.fact(root).dtype, self.plan.fact(name).dtype
        if old is not None and new is not None and old != new:
            raise InvalidRewrite(f"{root} is {old}, but its replacement is {new}")

    def _can_rename(self, name: str) -> bool:
        producer = self.graph.producer(name)
        return (
            producer is not None
            and producer.scope is self.plan.scope
            and not (producer.tensor or self.graph.keeps_name(name) or name in self.renames)
        )

    def _identity(self, root: str, name: str) -> str:
        producer = self.graph.producer(root)
        if producer and producer.tensor and root in self.graph.annotated:
            raise Decline(
                f"{root} must stay a weight: a quantisation annotation names it",
                "an annotated weight must stay",
            )
        if producer and producer.kind == "Identity" and producer.inputs == (name,):
            raise Decline(
                f'{producer.label} cannot be removed: it gives the output "{root}" its name',
                "an output must keep its name",
            )
        return self.plan.add(op.Identity(self.site.value(name)))

    def _check_other_outputs(self, replaced: list[tuple[str, str]]) -> None:
        covered = {root for root, _ in replaced}
        for node in self.root_nodes:
            self.removed.update((each.id, each) for each in self.graph.nested(node))
        for node in self.root_nodes:
            for name in node.outputs:
                if name not in covered and (reader := self._reader(name)):
                    problem = f"{node.label} cannot be removed: its output {name} is {reader}"
                    raise StillRead(problem, node)

    def _reader(self, name: str) -> str | None:
        """What keeps a value alive, apart from the replacement."""
        self.site.depends_on.add(("readers", name))
        graph = self.graph
        if name in graph.annotated:
            return "named by a quantisation annotation"
        if graph.is_output(name):
            if name in graph.main.outputs:
                return f'also the graph output "{name}"'
            gone = [b for node in self.removed.values() for b in node.bodies.values()]
            if sum(body.outputs.count(name) for body in gone) < graph.output_count(name):
                return "also an output of a subgraph"
        readers = graph.readers(name)
        if len(readers) > len(self.removed) + _NAMED_READERS:
            return f"read by {len(readers)} nodes"
        others = [node for id, node in readers.items() if id not in self.removed]
        return f"also read by {min(others, key=graph.order).label}" if others else None

    def _remove_dead(self) -> None:
        graph = self.graph
        waiting = [name for node in self.root_nodes for name in graph.reads(node)]
        while waiting:
            node = graph.producer(waiting.pop())
            if node is None or node.id in self.removed:
                continue
            if any(name in self.needed or self._reader(name) for name in node.outputs):
                continue
            if is_standard(graph, node) or function_of(graph, node):
                self.removed.update((each.id, each) for each in (node, *graph.nested(node)))
                waiting += graph.reads(node)

    def _check_consumed(self, consumed: Iterable[Node]) -> None:
        reused = set(self.needed)
        for node in reversed(self.matched):
            if reused.intersection(node.outputs):
                reused.update(node.inputs)
            elif node.id not in self.removed and node in consumed:
                name, reader = next((n, r) for n in node.outputs if (r := self._reader(n)))
                raise StillRead(f"{name} cannot be removed: it is {reader}", node)

    def _rewired(self) -> dict[int, Node]:
        nodes = [node for name in self.renames for node in self.graph.readers(name).values()]
        nodes += [node for name in self.renames if (node := self.graph.producer(name))]
        return {
            node.id: renamed(node, self.renames) for node in nodes if node.id not in self.removed
        }
