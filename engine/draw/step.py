"""A patch before and after. What stays has one place in both panes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from engine.draw.excerpt import Excerpt
from engine.draw.pairing import shared_places
from engine.draw.picture import Picture, paint
from engine.draw.scene import Arrow, Box, Form, Role, Scene
from engine.draw.selection import neighbours
from engine.draw.typeset import HALF_PAGE, Pane
from engine.model import Graph, Node, Position
from engine.rewrite import Patch

_MOST_NODES = 16  # on one side; the middle of a larger patch shares one box
_MOST_BRANCHES = 5  # the same, for nodes that stand side by side
_ROOMY = 3  # up to this many changed nodes, the neighbours have room for their weights


def step_picture(graph: Graph, patch: Patch, pane: Pane = HALF_PAGE) -> Picture:
    """`patch` is the last one that was applied to `graph`."""
    roles, before = _before(patch.before(graph), patch)
    after = _side(graph, patch, roles, patch.added)
    return _joined(before, after, pane, keeps_terminals=not patch.mains)


def _before(graph: Graph, patch: Patch) -> tuple[dict[int, Role], Scene]:
    """Who is in the picture, on either side, and the scene before the patch."""
    results = set(chain.from_iterable(patch.replaced))
    operands = {name for node in (*patch.removed, *patch.added) for name in node.inputs}

    def has_box(node: Node) -> bool:
        return not node.tensor or node.outputs[0] in results or node.outputs[0] not in operands

    removed, added = ([n for n in side if has_box(n)] for side in (patch.removed, patch.added))
    gone = {node.id for node in patch.removed}
    stand_ins = filter(None, (graph.producer(new) for _, new in patch.replaced))
    constants = [node for node in stand_ins if node.tensor]
    kept = [node for node in (*patch.matched, *constants) if node.id not in gone and has_box(node)]
    duplicates = _duplicates(graph, patch)
    lumped = set(_middle(graph, patch, removed))
    core = [*(node for node in removed if node not in lumped), *(*kept, *duplicates)[:_MOST_NODES]]
    needed = [*(new for _, new in patch.replaced), *(x for node in added for x in node.inputs)]
    context = neighbours(graph, core, needed, minor={*kept, *duplicates})
    roles = dict.fromkeys((node.id for node in context), Role.CONTEXT)
    for nodes, role in ((core, Role.MATCHED), (removed, Role.REMOVED), (added, Role.ADDED)):
        roles.update((node.id, role) for node in nodes)
    return roles, _side(graph, patch, roles, patch.removed)


def _duplicates(graph: Graph, patch: Patch) -> list[Node]:
    """Nodes that take over from a removed one without being upstream of it, as in a merge."""
    operands = {name for node in (*patch.removed, *patch.matched) for name in node.inputs}
    found = (graph.producer(new) for old, new in patch.replaced if new not in (old, *operands))
    return [node for node in found if node and node not in patch.removed]


def _middle(graph: Graph, patch: Patch, nodes: list[Node]) -> list[Node]:
    """Those of one side's nodes that share a box, because there are too many."""
    most = _MOST_BRANCHES if len(patch.replaced) > _MOST_BRANCHES else _MOST_NODES
    if len(nodes) <= most:
        return []

    def finish(node: Node) -> tuple[Position, int]:
        """A node comes after its bodies here, or arrows would lead out of the box and back."""
        return max(map(graph.order, (node, *graph.nested(node)))), -len(node.scope.lineage())

    return sorted(nodes, key=finish)[most // 4 : -(most // 4)]


def _side(graph: Graph, patch: Patch, roles: dict[int, Role], changed: Sequence[Node]) -> Scene:
    lumped = _middle(graph, patch, [node for node in changed if node.id in roles])
    context = {id for id, role in roles.items() if role is Role.CONTEXT}
    brief = context if len(roles) - len(context) > _ROOMY else ()
    old = {None, *(node.tensor for node in patch.removed)}
    new = {node.outputs[0] for node in changed if node.tensor not in old}
    operands = {name for node in (*patch.removed, *patch.added) for name in node.inputs}
    inputs = (name for scope in patch.scope.lineage() for name in scope.inputs if name in operands)
    followed = {*chain.from_iterable(patch.replaced), *inputs}
    return Excerpt(graph, roles, lumped, brief, new, followed).scene


def _joined(before: Scene, after: Scene, pane: Pane, keeps_terminals: bool) -> Picture:
    old, new = set(before.arrows), set(after.arrows)
    before.arrows = _marked(before.arrows, new, Role.REMOVED)
    after.arrows = _marked(after.arrows, old, Role.ADDED)
    after = after.rekeyed(shared_places(before, after))
    for key, box in after.boxes.items():
        if (was := before.boxes.get(key)) and was.title == box.title:
            known = {detail.text for detail in was.details}
            box.details = [d._replace(marked=d.marked or d.text not in known) for d in box.details]
    for key, box in before.boxes.items() if keeps_terminals else ():
        if box.form is Form.TERMINAL and not box.frames:  # an input stays, read or not
            after.boxes.setdefault(key, box)
    if not after.boxes:
        place = next(iter(before.boxes))
        after.boxes[place] = Box("nothing takes its place", role=Role.CONTEXT, form=Form.NOTE)
    return paint({"Before": before, "After": after}, pane)


def _marked(arrows: list[Arrow], others: set[Arrow], role: Role) -> list[Arrow]:
    return [arrow if arrow in others else arrow._replace(role=role) for arrow in arrows]
