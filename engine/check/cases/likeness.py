"""When probes can show nothing new: the sides are one computation, or a step is a repeat."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from engine.check.cases.operands import Operands
from engine.check.cases.value_probes import Slot
from engine.model import ELEMENTWISE, MAX_CONTENT, Fact, dims, stated_attributes
from engine.runtime import Fragment


def are_the_same(before: Fragment, after: Fragment) -> bool:
    """Whether the sides are the same nodes on the same operands, as when a duplicate is merged."""
    if len(before.nodes) != len(after.nodes) or before.inputs != after.inputs:
        return False
    return _is_plain(before) and _is_plain(after) and _form(before, {}) == _form(after, {})


def probe_key(
    operands: Operands, slots: Mapping[str, Slot], real: Mapping[str, Any]
) -> Hashable | None:
    """Equal for steps that get the same probes and give the same results, as repeated layers do.

    None for a step with weights, which are never the same twice.
    """
    before, after = operands.before, operands.after
    sizes = [tensor.array.size for tensor in operands.constants.values()]
    kept = [real[name] for name in real if name not in slots]
    if not (_is_plain(before) and _is_plain(after)) or max(sizes, default=0) > MAX_CONTENT:
        return None
    if not all(isinstance(each, np.ndarray) and each.size <= MAX_CONTENT for each in kept):
        return None
    numbers = {name: index for index, name in enumerate(real)}
    facts = before.input_facts | after.input_facts
    shapes: Hashable = tuple((value.shape, _spelled(facts[name])) for name, value in real.items())
    is_scalar_function = len(real) == 1 and max(sizes, default=1) == 1
    if is_scalar_function and slots and operands.kinds <= ELEMENTWISE:
        shapes = min(next(iter(real.values())).size, 2**10)  # which is enough for every number
    return (
        _form(before, dict(numbers)),
        _form(after, dict(numbers)),
        shapes,
        tuple(slots.get(name) or (real[name].dtype, *real[name].flat) for name in real),
    )


def _spelled(fact: Fact) -> Hashable:
    return tuple(map(dims.spelling, (*(fact.shape or ()), "", *(fact.content or ()))))


def _is_plain(fragment: Fragment) -> bool:
    return not fragment.bodies and not any(node.domain for node in fragment.nodes)


def _form(fragment: Fragment, numbers: dict[str, int]) -> Hashable:
    """The computation, with numbers in the place of names."""

    def operand(name: str) -> Hashable:
        return name and (fragment.constants.get(name) or numbers.setdefault(name, len(numbers)))

    opsets = fragment.graph.opsets
    nodes = [
        (
            node.kind,
            stated_attributes(node, opsets),
            *map(operand, (*node.inputs, "", *node.outputs)),
        )
        for node in fragment.nodes
    ]
    return *nodes, *map(operand, fragment.outputs)
