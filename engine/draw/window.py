"""Pictures of the graph as it is: a window of the whole, and the place of a near miss."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from engine.draw.excerpt import Excerpt, neighbours
from engine.draw.picture import Picture, paint
from engine.draw.scene import Detail, Role
from engine.draw.typeset import WHOLE_PAGE
from engine.model.graph import Graph, Node
from engine.pattern.attempt import Attempt

WINDOW_NODES = 150
_MOST_MATCHED = 20
_MOST_RULES = 3  # named in one box
_MOST_FOLLOWED = 12  # readers of one value


def window_picture(
    graph: Graph,
    centre: Node | None = None,
    matches: Iterable[Attempt] = (),
    size: int = WINDOW_NODES,
    added: Iterable[Node] = (),
) -> Picture:
    """The `size` nodes nearest to `centre`, with `matches` and `added` nodes marked."""
    nodes = window(graph, centre, size)
    roles = dict.fromkeys((node.id for node in nodes), Role.PLAIN)
    roles.update((node.id, Role.ADDED) for node in added if node.id in roles)
    rules: dict[int, list[str]] = {}
    for match in matches:
        if (id := shown_at(graph, match.node).id) in roles:
            rules.setdefault(id, []).append(match.rule.name)
    excerpt = Excerpt(graph, roles | dict.fromkeys(rules, Role.OPEN))
    excerpt.add_passed_inputs()
    for box in excerpt.scene.boxes.values():
        if box.role is Role.OPEN and box.node is not None:
            names = list(dict.fromkeys(rules[box.node]))
            box.details += [Detail(f"▶ {name}", marked=True) for name in names[:_MOST_RULES]]
            box.tooltip += f", open match: {', '.join(names)}"
    return paint({"Graph": excerpt.scene}, WHOLE_PAGE)


def near_miss_picture(graph: Graph, attempt: Attempt) -> Picture:
    """The nodes that the pattern got through, and the one at which it failed, if it did."""
    failure = attempt.failure
    failed = [failure.node or attempt.node] if failure else []
    matched = [attempt.node, *attempt.matched[:_MOST_MATCHED]]
    core = [graph.nodes[node.id] for node in (*matched, *failed) if node.id in graph.nodes]
    roles = dict.fromkeys((node.id for node in neighbours(graph, core)), Role.CONTEXT)
    roles.update((node.id, Role.MATCHED) for node in core)
    roles.update((node.id, Role.FAILED) for node in failed)
    return paint({"Graph": Excerpt(graph, roles).scene})


def shown_at(graph: Graph, node: Node) -> Node:
    """The node in whose box `node` is seen: a constant is folded into its readers."""
    if not node.tensor or graph.is_output(node.outputs[0]):
        return node
    return min(graph.readers(node.outputs[0]).values(), key=graph.order, default=node)


def window(graph: Graph, centre: Node | None, size: int) -> list[Node]:
    """Breadth first from `centre`. Room that is left goes to the parts not joined to it."""
    found: dict[Node, None] = {}
    everything = (node for node in graph.walk() if _has_box(graph, node))
    for seed in chain([shown_at(graph, centre)] if centre else [], everything):
        waiting = deque([seed])
        while waiting:
            if (node := waiting.popleft()) not in found:
                found[node] = None
                if len(found) == size:
                    return list(found)
                waiting.extend(each for each in _adjacent(graph, node) if _has_box(graph, each))
    return list(found)


def _has_box(graph: Graph, node: Node) -> bool:
    value = node.outputs[0] if node.tensor else ""
    return not node.tensor or graph.is_output(value) or not graph.readers(value)


def _adjacent(graph: Graph, node: Node) -> Iterator[Node]:
    results = (name for body in node.bodies.values() for name in body.outputs)
    yield from filter(None, map(graph.producer, chain(node.inputs, results)))
    for name in node.outputs:
        if node.scope.parent and name in node.scope.outputs:
            yield graph.nodes[node.scope.owner]
        yield from islice(sorted(graph.readers(name).values(), key=graph.order), _MOST_FOLLOWED)
