"""The whole graph, folded into its modules. An unfolded module is a frame around its contents."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Mapping

from engine.draw import labels
from engine.draw.picture import Picture, paint
from engine.draw.scene import Arrow, Box, Detail, Form, Frame, Role, Scene
from engine.draw.typeset import WHOLE_PAGE
from engine.model import Graph, Node
from engine.overview import Modules, Path, Placement, prefixes

_HEAT_FROM = (0.0, 0.15, 0.4)  # shares of a module's nodes that steps have replaced
_MOST_KINDS = 3
_LONG_FAN = 6  # a value that more boxes read, such as a mask, gets arrows to the first alone


class FoldedGraph:
    """A module's box, and its frame, have the id `-1 - index`, by its index in `paths`."""

    def __init__(
        self,
        graph: Graph,
        modules: Modules,
        placement: Placement,
        unfolded: Container[Path],
        roles: Mapping[int, Role],
        changed: Mapping[int, str] | None = None,
        times: Mapping[int, float] | None = None,
    ) -> None:
        """`times` are shares of the model's time, by node. They shade the boxes, if given."""
        self.times = times
        self.changed = changed or {}  # what changed a node, by its id
        self.graph, self.modules, self.placement, self.roles = graph, modules, placement, roles
        self.paths = list(modules.sizes)
        self._ids = {path: -1 - index for index, path in enumerate(self.paths)}
        self._scene = Scene()
        self._keys: dict[int, str] = {}
        members: dict[Path | Node, list[Node]] = defaultdict(list)
        for node in graph.walk():
            if not node.tensor:
                closed = (p for p in prefixes(placement.of_node[node.id])[1:] if p not in unfolded)
                members[next(closed, node)].append(node)
        for owner, nodes in members.items():
            if isinstance(owner, tuple) and len(nodes) > 1:
                self._add(self._module_box(owner, nodes), nodes)
            else:
                self._add(self._node_box(owner, nodes[0]), nodes)
        self._add_arrows()

    def picture(self) -> Picture:
        return paint({"Graph": self._scene}, WHOLE_PAGE)

    def box_of(self, node: Node) -> int | None:
        """The id of the box in which `node` is seen."""
        return self._scene.boxes[self._keys[node.id]].node if node.id in self._keys else None

    def _add(self, box: Box, nodes: list[Node]) -> None:
        key = f"box {box.node}"
        if self.times is not None:
            box.shade_by_time(sum(self.times.get(node.id, 0) for node in nodes))
        self._scene.boxes[key] = box
        self._keys.update((node.id, key) for node in nodes)

    def _frames(self, path: Path) -> tuple[Frame, ...]:
        return tuple(Frame(repr(p), f"▼ {p[-1]}", self._ids[p]) for p in prefixes(path)[1:])

    def _node_box(self, owner: Path | Node, node: Node) -> Box:
        """A module of one node is shown as that node."""
        home = owner[:-1] if isinstance(owner, tuple) else self.placement.of_node[node.id]
        name = owner[-1] if isinstance(owner, tuple) else node.label.rpartition("/")[2]
        box = Box(
            node.kind, name * (name != node.kind), self.roles.get(node.id, Role.PLAIN), node=node.id
        )
        box.frames, box.tooltip = self._frames(home), labels.tooltip(self.graph, node)
        box.values = [labels.value_label(self.graph.fact(name)) for name in node.outputs[:1]]
        if node.id in self.changed:
            box.mark_changed(self.changed[node.id])
        return box

    def _module_box(self, path: Path, nodes: list[Node]) -> Box:
        before, changed = self.modules.sizes[path], self.placement.changed[path]
        count = labels.counted(len(nodes), "node")
        details = [Detail(count if len(nodes) == before else f"{before:,} → {count}")]
        if changed:
            details.append(Detail(f"{changed / before:.0%} rewritten"))
        if model := self.modules.repeats.get(path):
            details.append(Detail(f"↻ repeats {model[-1]}"))
        elif " " in path[-1]:  # a name of ours says nothing of what it holds
            kinds = Counter(node.op_type for node in nodes).most_common(_MOST_KINDS)
            details.append(Detail(", ".join(f"{number} {kind}" for kind, number in kinds)))
        box = Box(path[-1], form=Form.MODULE, details=details, node=self._ids[path])
        box.frames, box.tooltip = self._frames(path[:-1]), f"{'/'.join(path)}: click to unfold"
        box.heat = sum(changed / before > share for share in _HEAT_FROM)
        return box

    def _add_arrows(self) -> None:
        graph, scene = self.graph, self._scene
        pairs: dict[tuple[str, str], None] = {}
        starts = {name: self._terminal("input", name) for name in graph.main.inputs}
        for id, key in self._keys.items():
            node = graph.nodes[id]
            starts.update(dict.fromkeys(node.outputs, key))
            for body in node.bodies.values():
                ends = filter(None, map(graph.producer, body.outputs))
                pairs.update({(self._keys[e.id], key): None for e in ends if e.id in self._keys})
        for name, source in starts.items():
            readers = sorted(graph.readers(name).values(), key=graph.order)
            targets = list(dict.fromkeys(self._keys[reader.id] for reader in readers))
            scene.boxes[source].more_below |= len(targets) > _LONG_FAN
            pairs.update({(source, target): None for target in targets[:_LONG_FAN]})
        for name in filter(starts.get, graph.main.outputs):
            pairs[starts[name], self._terminal("output", name)] = None
        # Modules can feed each other. Only the arrow in running order is drawn.
        order = {key: place for place, key in enumerate(scene.boxes)}
        scene.arrows = [
            Arrow(source, target)
            for source, target in pairs
            if source != target and ((target, source) not in pairs or order[source] < order[target])
        ]

    def _terminal(self, kind: str, name: str) -> str:
        box = Box(name, kind, form=Form.TERMINAL, tooltip=f"{kind} {name}: {self.graph.fact(name)}")
        self._scene.boxes[f"{kind} {name}"] = box
        return f"{kind} {name}"
