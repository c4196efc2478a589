"""Pictures of the graph as it is: a window of the whole, and the place of a near miss."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from engine.draw.excerpt import Excerpt
from engine.draw.picture import Picture, paint
from engine.draw.scene import Detail, Role
from engine.draw.selection import neighbours, shown_at, window
from engine.draw.typeset import HALF_PAGE, WHOLE_PAGE, Pane
from engine.model import Graph, Node
from engine.rewrite import Attempt

WINDOW_NODES = 150
_MOST_MATCHED = 20
_MOST_RULES = 3  # named in one box


def window_picture(
    graph: Graph,
    centre: Node | None = None,
    matches: Iterable[Attempt] = (),
    size: int = WINDOW_NODES,
    changed: Mapping[int, str] | None = None,
    pane: Pane = WHOLE_PAGE,
    times: Mapping[int, float] | None = None,
) -> Picture:
    """The `size` nodes nearest to `centre`, with `matches`, and what `changed` a node by its id."""
    nodes = window(graph, centre, size)
    roles = dict.fromkeys((node.id for node in nodes), Role.PLAIN)
    rules: dict[int, list[str]] = {}
    for match in matches:
        if (id := shown_at(graph, match.node).id) in roles:
            rules.setdefault(id, []).append(match.rule.name)
    excerpt = Excerpt(graph, roles | dict.fromkeys(rules, Role.OPEN))
    excerpt.add_passed_inputs()
    for box in excerpt.scene.boxes.values():
        if changed and box.node is not None and box.node in changed:
            box.mark_changed(changed[box.node])
        if times is not None and box.node is not None:
            box.shade_by_time(times.get(box.node, 0))
        if box.role is Role.OPEN and box.node is not None:
            names = list(dict.fromkeys(rules[box.node]))
            box.details += [Detail(f"▶ {name}", marked=True) for name in names[:_MOST_RULES]]
            box.tooltip += f". Open match: {', '.join(names)}"
    return paint({"Graph": excerpt.scene}, pane)


def near_miss_picture(graph: Graph, attempt: Attempt, pane: Pane = HALF_PAGE) -> Picture:
    """The nodes that the pattern got through, and the one at which it failed, if it did."""
    failure = attempt.failure
    failed = [failure.node or attempt.node] if failure else []
    matched = [attempt.node, *attempt.matched[:_MOST_MATCHED]]
    core = [graph.nodes[node.id] for node in (*matched, *failed) if node.id in graph.nodes]
    roles = dict.fromkeys((node.id for node in neighbours(graph, core)), Role.CONTEXT)
    roles.update((node.id, Role.MATCHED) for node in core)
    roles.update((node.id, Role.FAILED) for node in failed)
    return paint({"Graph": Excerpt(graph, roles).scene}, pane)


def failed_node_picture(graph: Graph, node: Node, pane: Pane = HALF_PAGE) -> Picture:
    roles = dict.fromkeys((each.id for each in neighbours(graph, [node])), Role.CONTEXT)
    return paint({"Graph": Excerpt(graph, roles | {node.id: Role.FAILED}).scene}, pane)
