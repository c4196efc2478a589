"""Some nodes of a graph as a scene, with the inputs, outputs and bodies that they touch."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping

from engine.draw import labels
from engine.draw.scene import Arrow, Box, Detail, Form, Frame, Role, Scene
from engine.model import COMMUTATIVE, Graph, Node, Scope

_MOST_VALUES = 4  # under one box
_MOST_ARROWS = 8  # into one box
_MOST_TERMINALS = 40
# From how many on the readers outside the picture get a note; fewer are just dots.
_COUNTED_READERS = {Role.CONTEXT: 4, Role.PLAIN: math.inf, Role.OPEN: math.inf}
_LONG_FAN = 8  # more arrows than this from one value slow dot down, and nobody can follow them


def key_of(node: Node) -> str:
    return f"node {node.id}"


class Excerpt:
    """Draws the nodes that have a role, in the graph as it is now.

    The nodes in `lumped` share one box. Those in `brief` show neither weights nor attributes.
    Constants that have no role are folded into their readers, and marked if they are `new`.
    A context node's other operands and readers are left out, but for the `followed` values.
    """

    def __init__(
        self,
        graph: Graph,
        roles: Mapping[int, Role],
        lumped: Collection[Node] = (),
        brief: Container[int] = (),
        new: Container[str] = (),
        followed: Container[str] = (),
    ) -> None:
        self.graph, self.roles, self.brief, self.new = graph, roles, brief, new
        self.followed = followed
        self.scene = Scene()
        self.nodes = sorted((graph.nodes[id] for id in roles if id in graph.nodes), key=graph.order)
        self.keys = {node.id: key_of(node) for node in self.nodes}
        self.drawn = {name for node in self.nodes for name in node.outputs}
        self.starts: dict[str, tuple[str, int]] = {}  # value -> its box, and which value of it
        self.fans: Counter[str] = Counter()  # the arrows of each value so far
        self.terminals = 0
        if lumped:
            self._lump(lumped)
        for node in self.nodes:
            if self.keys[node.id] == key_of(node):
                self._add_box(node)
        # Context nodes come last: they use the inputs that the others have brought in.
        for node in sorted(self.nodes, key=lambda node: roles[node.id] is Role.CONTEXT):
            self._add_inputs(node)
            self._add_outputs(node)
        self.scene.arrows = list(dict.fromkeys(self.scene.arrows))

    def add_passed_inputs(self) -> None:
        """Draw the graph inputs that are also graph outputs, which no node leads to."""
        main = self.graph.main
        for name in main.outputs:
            if name in main.inputs and (start := self._start(name, main)):
                self._add_output(name, start, main)

    def _lump(self, nodes: Collection[Node]) -> None:
        role = self.roles[next(iter(nodes)).id]
        key = f"{role} lump"
        kinds = [Detail(kind) for kind in dict.fromkeys(node.op_type for node in nodes)]
        title = labels.counted(len(nodes), "more node")
        box = self.scene.boxes[key] = Box(title, role=role, form=Form.STACK, details=kinds[:4])
        if len(scopes := {node.scope for node in nodes if not node.tensor}) == 1:
            box.frames = self._frames(scopes.pop())
        for node in nodes:
            self.keys[node.id] = key
            self.starts.update((name, (key, 0)) for name in node.outputs)

    def _add_box(self, node: Node) -> None:
        graph, key = self.graph, key_of(node)
        box = Box(node.kind, node.label, self.roles[node.id], node=node.id)
        box.frames = self._frames(self._home(node))
        box.tooltip = labels.tooltip(graph, node)
        if node.id not in self.brief:
            box.details += labels.weights(graph, node, self.drawn, self.new)
            box.details += labels.attributes(graph, node)
        for name, body in node.bodies.items():
            box.details.append(
                Detail(f"{name}: {labels.counted(len(graph.members(body)), 'node')}")
            )
        outputs = [name for name in node.outputs if name]
        if box.role is Role.CONTEXT:
            outputs = [name for name in outputs if self._leads_on(name)]
        crowded = len(outputs) > _MOST_VALUES
        if node.tensor:
            box.values = [labels.constant_label(node.tensor.array)]
        elif crowded:
            box.values = [labels.counted(len(outputs), "output")]
        else:
            box.values = [labels.value_label(graph.fact(name)) for name in outputs]
        self.starts.update((name, (key, 0 if crowded else i)) for i, name in enumerate(outputs))
        self.scene.boxes[key] = box

    def _home(self, node: Node) -> Scope:
        """Constants belong to the main graph, but one that a single body reads is drawn there."""
        readers = self.graph.readers(node.outputs[0]) if node.tensor else {}
        scopes = {each.scope for each in self.nodes if each.id in readers}
        return scopes.pop() if len(scopes) == 1 else node.scope

    def _leads_on(self, value: str) -> bool:
        readers = self.graph.readers(value)
        return value in self.followed or any(id in readers for id in self.keys)

    def _add_inputs(self, node: Node) -> None:
        graph, key = self.graph, self.keys[node.id]
        box = self.scene.boxes[key]
        operands = [
            (index, name)
            for index, name in enumerate(node.inputs)
            if name and (name in self.drawn or not graph.constant(name))
        ]
        named = len(operands) > 1 and box.node is not None and node.kind not in COMMUTATIVE
        arrows = 0
        for index, name in operands:
            start = self.starts.get(name)
            matters = box.role is not Role.CONTEXT or name in self.followed
            if not start and matters and arrows < _MOST_ARROWS:
                start = self._start(name, node.scope)
            if not start:
                box.more_above = True
                continue
            if start[0] == key:
                continue
            operand = labels.operand_name(graph, node, index) if named else ""
            if len(operands) > _MOST_ARROWS or (index == 0 and len(operand) > 2):
                operand = ""
            self.scene.arrows.append(Arrow(*self._nearby(name, start, node), operand))
            arrows += 1

    def _nearby(self, name: str, start: tuple[str, int], reader: Node) -> tuple[str, str, int]:
        """The ends of an arrow. A value that is read all over is repeated beside its readers."""
        (source, value), target = start, self.keys[reader.id]
        readers = self.graph.readers(name)
        self.fans[name] += 1
        if self.fans[name] > _LONG_FAN and self.roles[reader.id] in (Role.PLAIN, Role.OPEN):
            original, producer = self.scene.boxes[source], self.graph.producer(name)
            original.more_below = True
            source, value = f"{name} at {target}", 0
            self.scene.boxes[source] = Box(
                name,
                role=Role.CONTEXT,
                form=Form.NOTE,
                frames=self._frames(reader.scope),
                node=producer.id if producer else None,
                tooltip=f"{name}: {self.graph.fact(name)}, read by {len(readers):,} nodes",
            )
        return source, target, value

    def _start(self, name: str, scope: Scope) -> tuple[str, int] | None:
        """Where the arrows of `name` start. An input of a graph or a body gets its box here."""
        if name not in self.starts:
            home = next((each for each in scope.lineage() if name in each.inputs), None)
            if home is None or not self._add_terminal("input", name, home):
                return None
            self.scene.boxes[f"input {name}"].values = [labels.value_label(self.graph.fact(name))]
            self.starts[name] = (f"input {name}", 0)
        return self.starts[name]

    def _add_outputs(self, node: Node) -> None:
        graph, box = self.graph, self.scene.boxes[self.keys[node.id]]
        for name in filter(None, node.outputs):
            readers = graph.readers(name)
            outside = len(readers) - sum(id in readers for id in self.keys)
            if box.role is Role.CONTEXT and name not in self.followed:
                box.more_below |= bool(outside) or graph.is_output(name)
                continue
            if outside >= _COUNTED_READERS.get(box.role, 1):
                self._add_more_readers(name, outside, box)
            elif outside:
                box.more_below = True
            if graph.is_output(name):
                for scope in self._left_by(name, node):
                    self._add_output(name, self.starts[name], scope)

    def _add_more_readers(self, name: str, count: int, box: Box) -> None:
        source, value = self.starts[name]
        if box.node is None or len(box.values) == 1 < len(self.graph.nodes[box.node].outputs):
            box.more_below = True
            return
        key = f"readers of {name}"
        title = labels.counted(
            count, "more reader" if count < len(self.graph.readers(name)) else "reader"
        )
        self.scene.boxes[key] = Box(title, role=Role.CONTEXT, form=Form.NOTE, frames=box.frames)
        self.scene.arrows.append(Arrow(source, key, value))

    def _left_by(self, name: str, producer: Node) -> Iterable[Scope]:
        """The scopes in this picture that have `name` as an output."""
        bodies = (body for node in self.nodes for body in node.bodies.values())
        scopes = dict.fromkeys([producer.scope, *bodies])
        return [scope for scope in scopes if name in scope.outputs]

    def _add_output(self, name: str, start: tuple[str, int], scope: Scope) -> None:
        source, value = start
        if scope.parent and scope.owner in self.keys:
            if self.keys[scope.owner] != source:
                body = self._body_name(scope).removesuffix("_branch")
                self.scene.arrows.append(Arrow(source, self.keys[scope.owner], value, body))
        elif self._add_terminal("output", name, scope):
            self.scene.arrows.append(Arrow(source, f"output {name}", value))
        else:
            self.scene.boxes[source].more_below = True

    def _add_terminal(self, kind: str, name: str, scope: Scope) -> bool:
        self.terminals += 1
        if self.terminals > _MOST_TERMINALS:
            return False
        self.scene.boxes[f"{kind} {name}"] = Box(
            name,
            kind,
            form=Form.TERMINAL,
            frames=self._frames(scope),
            tooltip=f"{kind} {name}: {self.graph.fact(name)}",
        )
        return True

    def _frames(self, scope: Scope) -> tuple[Frame, ...]:
        names = ((self._body_name(b), self.graph.nodes[b.owner]) for b in scope.lineage()[1:])
        return tuple(Frame(f"{op.id} {name}", f"{name} of {op.op_type}") for name, op in names)

    def _body_name(self, body: Scope) -> str:
        bodies = self.graph.nodes[body.owner].bodies
        return next(name for name, each in bodies.items() if each is body)
