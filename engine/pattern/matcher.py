"""The one matcher. It yields every way in which a pattern fits, and keeps the nearest miss."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from engine import limits
from engine.errors import CannotTell, Decline
from engine.model import COMMUTATIVE, Node, opsets
from engine.pattern import tree, wording
from engine.pattern.checks import Check, Status
from engine.pattern.equality import equal, is_literal, is_number
from engine.pattern.state import NOTHING_MATCHED, State
from engine.pattern.tree import Part
from engine.pattern.value import Site, Value, show

Ways = Iterable[State]


class Matcher:
    """Matches parts of a pattern near the node `start`.

    With `across_bodies`, a match may reach from a body into the graphs around it.
    """

    __slots__ = ("across_bodies", "nearest", "site", "start", "tries")

    def __init__(self, site: Site, start: Node, across_bodies: bool) -> None:
        self.site, self.start, self.across_bodies = site, start, across_bodies
        self.nearest = NOTHING_MATCHED
        self.tries = 0

    def miss(self, state: State, check: Check) -> tuple[()]:
        """Note a failure, and give no ways to go on. Of equally near ones the first is kept."""
        if len(state.checks) >= len(self.nearest.checks):
            self.nearest = state.with_check(check)
        return ()

    def fail(
        self, state: State, part: Part, node: Node | None, wanted: str, found: Callable[[], str]
    ) -> tuple[()]:
        if len(state.checks) < len(self.nearest.checks):
            return ()
        return self.miss(
            state, Check(Status.FAILED, lambda: f"{wanted}, but {found()}", wanted, part, node)
        )

    def root(self, part: Part, node: Node, state: State) -> Ways:
        """The ways in which `part`, a result of the pattern, can end at `node`."""
        if isinstance(part, tree.Outputs) and isinstance(op := part.inner, tree.Op):
            if not op.accepts(node):
                wanted = f"the node should be {wording.one_of(wording.op_labels(op))}"
                return self.fail(state, op, node, wanted, lambda: f"is {node.kind}")
            values = [self.site.value(name) if name else None for name in node.outputs]
            state = state.bind(part.name, values).with_roots(node.outputs)
            return self.node(op, node, state, part.name)
        index = part.output if isinstance(part, tree.Named) else 0
        name = node.outputs[index] if index < len(node.outputs) else ""
        return self.value(part, name, state.with_roots((name,)))

    def value(self, part: Part, name: str, state: State, called: str = "") -> Ways:
        """The ways in which the value `name` fits `part`. An absent input has the name "".

        `called` is the pattern's name for the value, if it has one.
        """
        self.tries += 1
        if self.tries > limits.MAX_MATCH_TRIES:
            raise CannotTell(f"the search gave up after {limits.MAX_MATCH_TRIES:,} tries")
        if isinstance(part, tree.Optional):
            return self.value(part.inner, name, state, called) if name else (state,)
        if not name:
            return self._absent(part, state)
        value = self.site.value(name)
        if isinstance(part, tree.Wildcard):
            return self.bind(part, part.name, value, state)
        if isinstance(part, tree.Named):
            if part.name in state.names:
                return self.bind(part, part.name, value, state)
            state = state.bind(part.name, value)
            if isinstance(part.inner, tree.Op):
                return self._producer(part.inner, value, part.output, part.name, state)
            return self.value(part.inner, name, state, part.name)
        if isinstance(part, tree.Op):
            return self._producer(part, value, 0, called, state)
        if isinstance(part, tree.Const):
            return self._const(part, value, called, state)
        if isinstance(part, tree.Full):
            return self._full(part, value, called, state)
        kind = value.op_type
        if options := [each for each in part.children if each.may_come_from(kind)]:
            return (way for each in options for way in self.value(each, name, state, called))
        return self._wrong_origin(part, value, called, state)

    def bind(self, part: Part, name: str, thing: Any, state: State) -> Sequence[State]:
        if name not in state.names:
            return (state.bind(name, thing),)
        earlier = state.names[name]
        if equal(earlier, thing):
            return (state.passed(lambda: f"{name} is {show(thing)} in both places", part),)
        wanted = f"{name} should be the same in both places"
        node = thing.node if isinstance(thing, Value) else None
        return self.fail(state, part, node, wanted, lambda: f"is {show(earlier)} and {show(thing)}")

    def _absent(self, part: Part, state: State) -> Ways:
        options = part.options if isinstance(part, tree.Either) else ()
        if any(isinstance(each, tree.Optional) for each in options):
            return (state,)
        return self.fail(state, part, None, f"{part} should be given", lambda: "is left out")

    def _wrong_origin(
        self,
        part: Part,
        value: Value,
        called: str,
        state: State,
        found: Callable[[], str] | None = None,
    ) -> tuple[()]:
        if len(state.checks) < len(self.nearest.checks):
            return ()
        demand = wording.demand(part)

        def describe() -> str:
            finding = found() if found else wording.finding(value)
            return f"{called or f'the operand {value}'} should {demand}, but {finding}"

        cause = f"{called or 'an operand'} should {demand}"
        return self.miss(state, Check(Status.FAILED, describe, cause, part, value.node))

    def _const(self, part: tree.Const, value: Value, called: str, state: State) -> Ways:
        array, called = value.array, part.name or called
        if array is None:
            return self._wrong_origin(part, value, called, state)
        state = state.passed(
            lambda: f"{called or value} is a constant, {value.fact}",
            part,
            value.node,
            lambda: f"{value.node and value.node.label} is a constant, {value.fact}",
        )
        return self.bind(part, part.name, array, state)

    def _full(self, part: tree.Full, value: Value, called: str, state: State) -> Ways:
        fill, spreaders = value.fill()
        if fill is not None and (part.number is None or is_number(fill, part.number, part.exact)):
            state = state.passed(lambda: f"{value} is filled with {show(fill)}", part, value.node)
            if spreaders:
                state = state._replace(context=(*state.context, *spreaders))
            return self.bind(part, part.name, fill, state)
        if fill is None and value.array is None:
            return self._wrong_origin(part, value, called, state)

        def found() -> str:
            return f"holds {show(value.array)}" if fill is None else f"is filled with {show(fill)}"

        # The wrong number is a nearer miss than no constant at all.
        state = state.passed(lambda: f"{value} is known before the model runs", part)
        return self._wrong_origin(part, value, called, state, found)

    def _producer(
        self, part: tree.Op, value: Value, output: int, called: str, state: State
    ) -> Ways:
        node = value.node
        if node is None or not part.accepts(node):
            return self._wrong_origin(part, value, called, state)
        if not part.any_output and (actual := node.outputs.index(value.name)) != output:
            wanted = f"{called or 'an operand'} should be output {output} of {node.kind}"
            return self.fail(state, part, node, wanted, lambda: f"{value} is output {actual}")
        return self.node(part, node, state, called or value.name)

    def node(self, part: tree.Op, node: Node, state: State, subject: str) -> Ways:
        """The ways in which `node`, which is of the right op, fits `part`."""
        if earlier := state.ops.get(part):
            if earlier is node:
                return (state,)
            wanted = f"the outputs of {node.kind} should come from one node"
            return self.fail(
                state, part, node, wanted, lambda: f"come from {earlier.label} and {node.label}"
            )
        if node.scope is not self.start.scope and not self.across_bodies:
            wanted = f"{node.kind} should be in the same subgraph"
            return self.fail(state, part, node, wanted, lambda: f"{node.label} is outside it")
        state = state.matched(
            part,
            node,
            lambda: f"{subject} comes from {node.kind} (node {node.label})",
            lambda: wording.kind_of(node),
        )
        if part.takes_any_inputs:
            return self._keywords(part, node, state)
        return self._operand_orders(part, node, state)

    def _operand_orders(self, part: tree.Op, node: Node, state: State) -> Iterator[State]:
        inputs = node.inputs
        yield from self._inputs(part, node, inputs, 0, state)
        is_pair = len(inputs) == len(part.inputs) == 2 and inputs[0] != inputs[1]
        if is_pair and node.kind in COMMUTATIVE:
            yield from self._inputs(part, node, inputs[::-1], 0, state)

    def _inputs(
        self, part: tree.Op, node: Node, inputs: tuple[str, ...], index: int, state: State
    ) -> Iterator[State]:
        """Match the inputs from `index` on, and then the keywords."""
        if index == len(part.inputs):
            if extra := self._unmentioned(part, node, index):
                wanted = f"{node.kind} should have {index} input{'s' * (index != 1)}"
                self.fail(
                    state, part, node, wanted, lambda: f"node {node.label} also reads {extra}"
                )
            else:
                yield from self._keywords(part, node, state)
        elif isinstance(operand := part.inputs[index], tree.Star):
            for way in self._star(operand, inputs[index:], state):
                yield from self._keywords(part, node, way)
        else:
            for way in self.value(operand, inputs[index] if index < len(inputs) else "", state):
                yield from self._inputs(part, node, inputs, index + 1, way)

    def _unmentioned(self, part: tree.Op, node: Node, start: int) -> str:
        for index in range(start, len(node.inputs)):
            schema = opsets.schema_of(node, self.site.graph.opsets)
            formal = schema.inputs[index] if schema and index < len(schema.inputs) else ""
            if node.inputs[index] and formal not in part.keywords:
                return node.inputs[index]
        return ""

    def _star(self, part: tree.Star, inputs: tuple[str, ...], state: State) -> Ways:
        if isinstance(part.inner, tree.Outputs):
            return self._all_outputs(part.inner, inputs, state)
        if part.is_blank:
            return (state,)
        lists: dict[str, list[Any]] = {name: [] for name in part.lists}
        ops, tries = dict(state.ops), self.tries
        for index, name in enumerate(inputs):
            way = next(iter(self.value(part.inner, name, state)), None)
            if way is None:
                return ()
            self.tries = tries  # a long list is no search
            for key, items in lists.items():
                items.append(way.names.get(key))
            ops.update({(key, index): n for key, n in way.ops.items() if key not in state.ops})
            shared = {key: thing for key, thing in way.names.items() if key not in lists}
            checks = way.checks if index < limits.MAX_SIBLINGS else state.checks
            state = State(shared, state.ops, checks, *way[3:])
        return (State({**state.names, **lists}, ops, *state[2:]),)

    def _all_outputs(self, part: tree.Outputs, inputs: tuple[str, ...], state: State) -> Ways:
        assert isinstance(part.inner, tree.Op)
        if not inputs:
            yield from self._absent(part, state)
            return
        values = [self.site.value(name) for name in inputs]
        node = values[0].node
        output = node.outputs.index(inputs[0]) if node else 0
        for way in self._producer(part.inner, values[0], output, part.name, state):
            if node and node.outputs == inputs:
                yield way.bind(part.name, values)
            elif node:
                wanted = f"{part} should be all outputs of {node.kind}, in order"
                found = f"is {show(values)}, not {show(values[0].outputs)}"
                self.fail(way, part, node, wanted, found.__str__)

    def _keywords(self, part: tree.Op, node: Node, state: State) -> Sequence[State]:
        for name, keyword in part.keywords.items():
            ways = self._keyword(part, node, name, keyword, state)
            if not ways:
                return ()
            state = ways[0]
        return (state,)

    def _keyword(
        self, part: tree.Op, node: Node, name: str, keyword: tree.Keyword, state: State
    ) -> Sequence[State]:
        try:
            found = self.site.setting(node, name)
        except Decline as reason:
            unknown = Check(Status.UNKNOWN, reason.__str__, f"{name} is unknown", part, node)
            return self.miss(state, unknown)
        if isinstance(found, opsets.Computed):
            given = self.site.value(found.value)
            wanted = f"{name} should be a constant"
            return self.fail(state, part, node, wanted, lambda: wording.finding(given))
        if keyword.name is not None:
            return self.bind(part, keyword.name, found, state)
        if is_literal(found, keyword.literal):
            plain = partial(wording.setting_of, node, name, keyword.literal)
            return (state.passed(lambda: f"{name} == {show(keyword.literal)}", part, node, plain),)
        wanted = f"needs {name} == {show(keyword.literal)}"
        shown = "left out" if found is None else show(found)
        return self.fail(state, part, node, wanted, lambda: f"{name} is {shown}")
