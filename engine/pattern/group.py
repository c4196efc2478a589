"""`many(...)`: gather the sibling branches that fit one pattern and agree with each other."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from engine.errors import Decline
from engine.model import Node
from engine.pattern import tree
from engine.pattern.checks import Check, Status
from engine.pattern.equality import equal
from engine.pattern.evaluator import evaluate
from engine.pattern.matcher import Matcher
from engine.pattern.neighbours import Ancestors, Candidates, Dependents
from engine.pattern.state import NOTHING_MATCHED, State
from engine.pattern.value import Site, Value, show

MAX_MISFITS = 32

Why = Callable[[], str]


def groups(matcher: Matcher, many: tree.Many) -> Iterator[State]:
    """The groups whose first branch ends at the matcher's node."""
    branch = tree.Named(many.inner, many.name or "_", text=many.name)
    for first in matcher.root(branch, matcher.start, NOTHING_MATCHED):
        if shared := first.names.get(many.share):
            yield from _Group(matcher, many, branch, first, shared).gather()


class _Group:
    """The search goes outward from the start, and ends at a long run of siblings that do not fit.

    So an attempt costs in proportion to its group, however many readers the shared value has.
    """

    def __init__(
        self, matcher: Matcher, many: tree.Many, branch: tree.Named, first: State, shared: Value
    ) -> None:
        self.matcher, self.many, self.branch, self.shared = matcher, many, branch, shared
        self.members, self.notes = [first], list[Check]()
        self.agreed = [self._evaluate(each, first) for each in many.agree]
        self.misfits = 0  # in a row
        self.is_crowded = False

    def gather(self) -> Sequence[State]:
        site, start = self.matcher.site, self.matcher.start
        around = Site(site.graph)
        around.constants = site.constants
        siblings = Candidates(around, self.many.inner, {self.many.share: self.shared})
        ancestors, dependents = Ancestors(site, start), Dependents(site, start)
        for node, way in self._fitting(siblings.before(start), around):
            if not ancestors.include(node):
                site.depends_on.update(n for op in way.ops.values() for n in op.inputs + op.outputs)
                return self._starts_earlier(node)
            self._leave_out(node, f"{start.label} is computed from it".__str__)
        for node, way in self._fitting(siblings.after(start), around):
            if source := dependents.source(node):
                self._leave_out(node, f"it is computed from {source.label}".__str__)
            else:
                self.members.append(way)
                self.misfits = 0
                dependents.add(node)
        # If every lone branch in a crowd watched all the others, each change would redo them all.
        if len(self.members) >= self.many.least or not self.is_crowded:
            site.depends_on |= around.depends_on
            around.depends_on = site.depends_on  # the rule's body goes on to read the members
        return self._as_one_match()

    def _fitting(self, nodes: Iterable[Node], site: Site) -> Iterator[tuple[Node, State]]:
        self.misfits = 0
        for node in nodes:
            if self.misfits >= MAX_MISFITS:
                self.is_crowded = True
                return
            self.misfits += 1
            if node.scope is self.matcher.start.scope and (way := self._match(node, site)):
                yield node, way

    def _match(self, node: Node, site: Site) -> State | None:
        own = Matcher(site, node, self.matcher.across_bodies)
        reasons: list[Why] = []
        for way in own.root(self.branch, node, State({self.many.share: self.shared}, {})):
            if not (why := self._disagreement(way)):
                return way
            reasons.append(why)
        self._leave_out(node, reasons[0] if reasons else own.nearest.checks[-1].describe)
        return None

    def _disagreement(self, way: State) -> Why | None:
        for expression, theirs in zip(self.many.agree, self.agreed, strict=True):
            try:
                mine = self._evaluate(expression, way)
            except Decline as reason:
                return reason.__str__
            if not equal(mine, theirs):
                return _difference(expression, mine, theirs)
        return None

    def _evaluate(self, expression: ast.expr, way: State) -> Any:
        return evaluate(expression, dict.fromkeys(self.many.names) | way.names)

    def _leave_out(self, node: Node, why: Why) -> None:
        def describe() -> str:
            return f"{node.label} left out of the group: {why()}"

        self.notes.append(Check(Status.FAILED, describe, "", self.many, node))

    def _starts_earlier(self, node: Node) -> Sequence[State]:
        wanted = "a group is matched at its first branch"
        state = self.members[0].passed(lambda: f"{node.label} is another such branch", self.many)
        return self.matcher.fail(state, self.many, node, wanted, lambda: f"{node.label} is earlier")

    def _as_one_match(self) -> Sequence[State]:
        many, members, notes = self.many, self.members, self.notes
        lists = {name: [way.names.get(name) for way in members] for name in many.names}
        state = State(
            names=lists | {many.share: self.shared},
            ops={(key, i): node for i, way in enumerate(members) for key, node in way.ops.items()},
            checks=members[0].checks,
            roots=tuple(name for way in members for name in way.roots),
            context=tuple(node for way in members for node in way.context),
            notes=tuple(notes),
        )
        if len(members) >= many.least:
            return (state.passed(lambda: f"{len(members)} branches read {self.shared}", many),)

        wanted = f"needs {many.least} or more such branches on one value"

        def describe() -> str:
            found = f"{wanted}, but {self.shared} has {len(members)}"
            return "; ".join([found, *(note.text for note in notes[:3])])

        culprit = notes[0].node if notes else self.matcher.start
        too_few = Check(Status.FAILED, describe, wanted, many, culprit)
        return self.matcher.miss(state, too_few)


def _difference(expression: ast.expr, mine: Any, theirs: Any) -> Why:
    def describe() -> str:
        text = ast.unparse(expression)
        if isinstance(mine, bool):
            return f"{text} holds for {'it but not the group' if mine else 'the group but not it'}"
        return f"{text} is {show(mine)}, the group has {show(theirs)}"

    return describe
