"""The one matcher. It yields every way in which a pattern fits, and keeps the nearest miss."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from engine import limits
from engine.errors import CannotTell, Decline
from engine.model import opsets
from engine.model.graph import Node
from engine.model.op_classes import COMMUTATIVE
from engine.model.tensor import is_float
from engine.pattern import tree
from engine.pattern.attempt import Check, Status
from engine.pattern.tree import Part
from engine.pattern.value import Site, Value, show


class State(NamedTuple):
    """A match so far. Never changed, so that going back is free."""

    names: dict[str, Any]
    ops: dict[Any, Node]  # by the part of the pattern that they matched
    checks: tuple[Check, ...] = ()
    roots: tuple[str, ...] = ()
    context: tuple[Node, ...] = ()  # looked through, but not consumed
    notes: tuple[Check, ...] = ()

    def bind(self, name: str, thing: Any) -> State:
        return State({**self.names, name: thing}, *self[1:]) if name else self

    def passed(self, describe: Callable[[], str], part: Part, node: Node | None = None) -> State:
        check = Check(Status.PASSED, describe, "", part, node)
        return State(self.names, self.ops, (*self.checks, check), *self[3:])


class Matcher:
    """Matches parts of a pattern near the node `start`.

    With `across_bodies`, a match may reach from a body into the graphs around it.
    """

    def __init__(self, site: Site, start: Node, across_bodies: bool) -> None:
        self.site, self.start, self.across_bodies = site, start, across_bodies
        self.nearest = State({}, {})
        self.tries = 0

    def miss(self, state: State, check: Check) -> tuple[()]:
        """Note a failure, and give no ways to go on."""
        if len(state.checks) >= len(self.nearest.checks):
            self.nearest = state._replace(checks=(*state.checks, check))
        return ()

    def fail(
        self, state: State, part: Part, node: Node | None, wanted: str, found: Callable[[], str]
    ) -> tuple[()]:
        return self.miss(
            state, Check(Status.FAILED, lambda: f"{wanted}, but {found()}", wanted, part, node)
        )

    def root(self, part: Part, node: Node, state: State) -> Iterator[State]:
        """The ways in which `part`, a result of the pattern, can end at `node`."""
        if isinstance(part, tree.Outputs) and isinstance(op := part.inner, tree.Op):
            if not op.accepts(node):
                wanted = f"the node should be {op.label}"
                self.fail(state, op, node, wanted, lambda: f"is {node.kind}")
                return
            values = [self.site.value(name) if name else None for name in node.outputs]
            state = state.bind(part.name, values)._replace(roots=(*state.roots, *node.outputs))
            yield from self.node(op, node, state, part.name)
            return
        index = part.output if isinstance(part, tree.Named) else 0
        name = node.outputs[index] if index < len(node.outputs) else ""
        yield from self.value(part, name, state._replace(roots=(*state.roots, name)))

    def value(self, part: Part, name: str, state: State) -> Iterator[State] | Sequence[State]:
        """The ways in which the value `name` fits `part`. An absent input has the name ""."""
        self.tries += 1
        if self.tries > limits.MAX_MATCH_TRIES:
            raise CannotTell(f"the search gave up after {limits.MAX_MATCH_TRIES:,} tries")
        if isinstance(part, tree.Optional):
            return self.value(part.inner, name, state) if name else (state,)
        if isinstance(part, tree.Either):
            return (way for option in part.options for way in self.value(option, name, state))
        if not name:
            return self.fail(state, part, None, f"{part} should be given", lambda: "is left out")
        value = self.site.value(name)
        if isinstance(part, tree.Wildcard):
            return self.bind(part, part.name, value, state)
        if isinstance(part, tree.Const):
            return self._const(part, value, state)
        if isinstance(part, tree.Full):
            return self._full(part, value, state)
        if isinstance(part, tree.Named):
            return self._named(part, value, state)
        assert isinstance(part, tree.Op)
        return self._producer(part, value, 0, "", state)

    def bind(self, part: Part, name: str, thing: Any, state: State) -> Sequence[State]:
        if name not in state.names:
            return (state.bind(name, thing),)
        earlier = state.names[name]
        if equal(earlier, thing):
            return (state.passed(lambda: f"{name} is {show(thing)} in both places", part),)
        wanted = f"{name} should be the same in both places"
        node = thing.node if isinstance(thing, Value) else None
        return self.fail(state, part, node, wanted, lambda: f"is {show(earlier)} and {show(thing)}")

    def _const(self, part: tree.Const, value: Value, state: State) -> Sequence[State]:
        array, name = value.array, part.name or "the operand"
        if array is None:
            wanted = f"{name} should be a constant"
            return self.fail(state, part, value.node, wanted, lambda: _comes_from(value))
        state = state.passed(lambda: f"{name} is a constant, {value.fact}", part, value.node)
        return self.bind(part, part.name, array, state)

    def _full(self, part: tree.Full, value: Value, state: State) -> Sequence[State]:
        fill, spreaders = value.fill()
        wanted = "one number" if part.number is None else show(part.number)
        if fill is None or (part.number is not None and not _is_number(fill, part)):

            def found() -> str:
                if fill is not None:
                    return f"{value} is filled with {show(fill)}"
                return (
                    _comes_from(value) if value.array is None else f"{value} is {show(value.array)}"
                )

            if fill is not None or value.array is not None:  # nearer than no constant at all
                state = state.passed(lambda: f"{value} is known before the model runs", part)
            return self.fail(
                state, part, value.node, f"an operand should be filled with {wanted}", found
            )
        state = state.passed(lambda: f"{value} is filled with {show(fill)}", part, value.node)
        return self.bind(
            part, part.name, fill, state._replace(context=(*state.context, *spreaders))
        )

    def _named(self, part: tree.Named, value: Value, state: State) -> Iterator[State]:
        if part.name in state.names:
            yield from self.bind(part, part.name, value, state)
        elif isinstance(part.inner, tree.Op):
            named = state.bind(part.name, value)
            yield from self._producer(part.inner, value, part.output, part.name, named)
        else:
            yield from self.value(part.inner, value.name, state.bind(part.name, value))

    def _producer(
        self, part: tree.Op, value: Value, output: int, name: str, state: State
    ) -> Iterator[State] | Sequence[State]:
        node, subject = value.node, name or "an operand"
        if node is None or not part.accepts(node):
            wanted = f"{subject} should come from {part.label}"
            return self.fail(state, part, node, wanted, lambda: _comes_from(value))
        if (actual := node.outputs.index(value.name)) != output and not part.any_output:
            wanted = f"{subject} should be output {output} of {part.label}"
            return self.fail(state, part, node, wanted, lambda: f"{value} is output {actual}")
        return self.node(part, node, state, name or value.name)

    def node(self, part: tree.Op, node: Node, state: State, subject: str) -> Iterator[State]:
        """The ways in which `node`, which is of the right op, fits `part`."""
        if part in state.ops:
            if (earlier := state.ops[part]) is node:
                yield state
            else:
                wanted = f"the outputs of {part.label} should come from one node"
                self.fail(state, part, node, wanted, lambda: f"{earlier.label} is not {node.label}")
            return
        if node.scope is not self.start.scope and not self.across_bodies:
            wanted = f"{part.label} should be in the same subgraph"
            self.fail(state, part, node, wanted, lambda: f"{node.label} is outside it")
            return
        state = State(state.names, {**state.ops, part: node}, *state[2:])
        state = state.passed(
            lambda: f"{subject} comes from {node.kind} (node {node.label})", part, node
        )
        orders = [node.inputs]
        if (
            node.kind in COMMUTATIVE
            and len(set(node.inputs)) == len(node.inputs) == len(part.inputs) == 2
        ):
            orders.append(node.inputs[::-1])
        for inputs in orders:
            for way in self._inputs(part, node, inputs, 0, state):
                yield from self._keywords(part, node, way)

    def _inputs(
        self, part: tree.Op, node: Node, inputs: tuple[str, ...], index: int, state: State
    ) -> Iterator[State]:
        if index == len(part.inputs):
            if extra := self._unmentioned(part, node, index):
                wanted = f"{part.label} should have only the inputs in the pattern"
                self.fail(state, part, node, wanted, lambda: f"{node.label} also reads {extra}")
            else:
                yield state
        elif isinstance(wanted_part := part.inputs[index], tree.Star):
            yield from self._star(wanted_part, inputs[index:], state)
        else:
            for way in self.value(wanted_part, inputs[index] if index < len(inputs) else "", state):
                yield from self._inputs(part, node, inputs, index + 1, way)

    def _unmentioned(self, part: tree.Op, node: Node, start: int) -> str:
        for index in range(start, len(node.inputs)):
            schema = opsets.schema_of(node, self.site.graph.opsets)
            formal = schema.inputs[index] if schema and index < len(schema.inputs) else ""
            if node.inputs[index] and formal not in part.keywords:
                return node.inputs[index]
        return ""

    def _star(self, part: tree.Star, inputs: tuple[str, ...], state: State) -> Iterator[State]:
        if isinstance(part.inner, tree.Outputs):
            yield from self._all_outputs(part.inner, inputs, state)
            return
        if isinstance(part.inner, tree.Wildcard) and not part.inner.name:
            yield state
            return
        lists: dict[str, list[Any]] = {name: [] for name in part.lists}
        ops = dict(state.ops)
        for index, name in enumerate(inputs):
            way = next(iter(self.value(part.inner, name, state)), None)
            if way is None:
                return
            self.tries -= 1  # a long list is no search
            for key, items in lists.items():
                items.append(way.names.get(key))
            ops.update({(key, index): n for key, n in way.ops.items() if key not in state.ops})
            shared = {key: thing for key, thing in way.names.items() if key not in lists}
            checks = way.checks if index < limits.MAX_SIBLINGS else state.checks
            state = way._replace(names=shared, ops=state.ops, checks=checks)
        yield state._replace(names={**state.names, **lists}, ops=ops)

    def _all_outputs(
        self, part: tree.Outputs, inputs: tuple[str, ...], state: State
    ) -> Iterator[State]:
        assert isinstance(part.inner, tree.Op)
        values = [self.site.value(name) for name in inputs]
        if not values:
            self.fail(state, part, None, f"{part} should be given", lambda: "is left out")
            return
        node = values[0].node
        output = node.outputs.index(inputs[0]) if node else 0
        for way in self._producer(part.inner, values[0], output, part.name, state):
            if node and node.outputs == inputs:
                yield way.bind(part.name, values)
            elif node:
                wanted = f"{part} should be all outputs of {part.inner.label}, in order"
                self.fail(way, part, node, wanted, lambda: f"is {show(values)}")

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
            return self.miss(
                state, Check(Status.UNKNOWN, reason.__str__, f"{name} is unknown", part, node)
            )
        if isinstance(found, opsets.Computed):
            given = self.site.value(found.value)
            wanted = f"{name} should be a constant"
            return self.fail(state, part, node, wanted, lambda: _comes_from(given))
        if keyword.name is not None:
            return self.bind(part, keyword.name, found, state)
        wanted = f"{name} == {show(keyword.literal)}"
        if _is_literal(found, keyword.literal):
            return (state.passed(lambda: wanted, part, node),)
        return self.fail(state, part, node, f"needs {wanted}", lambda: f"{name} is {show(found)}")


def _comes_from(value: Value) -> str:
    made = value.node and not value.node.tensor
    return f"comes from {value.origin}" if made else f"{value} is {value.origin}"


def equal(a: Any, b: Any) -> bool:
    """Whether two things that names stand for are provably the same."""
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(equal, a, b))
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return a is b or np.array_equal(a, b)
    return bool(a == b)


def _is_literal(found: Any, literal: Any) -> bool:
    if isinstance(found, tuple) and len(found) == 1 and not isinstance(literal, tuple):
        found = found[0]  # exporters write scalars as [v] too
    if isinstance(found, float) and isinstance(literal, float):
        return found in (literal, float(np.float32(literal)))  # attributes are float32
    return equal(found, literal)


def _is_number(fill: Any, part: tree.Full) -> bool:
    assert part.number is not None
    if not is_float(fill.dtype):
        return bool(fill.item() == part.number)
    if not part.exact:
        slack = max(float(ml_dtypes.finfo(fill.dtype).eps), 1e-6)
        return abs(float(fill) - part.number) <= slack * abs(part.number)
    nearest = np.array(part.number).astype(fill.dtype)
    return bool(fill == nearest) and (nearest != 0 or part.number == 0)
