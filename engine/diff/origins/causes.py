"""What in A's numbers a coarser format cannot hold."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from engine.check import Checker, Outcome, Unavailable, sides
from engine.model import Array, is_float
from engine.rewrite import Patch

_HALF = np.finfo(np.float16)
_SAMPLE = 2**16
_OUTLIER = 8  # times the size that all but one number in a thousand stay under


def causes_of(checker: Checker, patch: Patch, outcome: Outcome) -> list[str]:
    """For a step that is quantised, or whose error is over half of what it is allowed."""
    allowance, graph = outcome.allowance, checker.graph
    stands_out = outcome.differs or 2 * (outcome.error or 0) > (allowance.tolerance or 0)
    if not (stands_out or _LOOKS.get(allowance.number_format) is _outliers):
        return []
    before, _ = sides(graph, patch)
    weights = {name: tensor.array for name, tensor in before.constants.items()}
    made = [name for node in before.nodes for name in node.outputs if graph.is_read(name)]
    for activations in checker.activations if outcome.differences else ():
        with contextlib.suppress(Unavailable):
            operands, results = (activations.get(n, patch.scope) for n in (before.inputs, made))
            if found := _causes(allowance.number_format, weights, operands, results):
                return found
    return []


def _causes(
    number_format: str,
    weights: Mapping[str, Array],
    operands: Mapping[str, Any],
    results: Mapping[str, Any],
) -> list[str]:
    groups = (("the weight", weights), ("the operand", operands), ("the result", results))
    floats = [
        (role, name, np.abs(value.astype(np.float32, copy=False)).reshape(-1))
        for role, values in groups
        for name, value in values.items()
        if isinstance(value, np.ndarray) and is_float(value.dtype) and value.size
    ]
    look = _LOOKS.get(number_format)
    return [text for role, name, sizes in floats if look for text in look(role, name, sizes)]


def _out_of_range(role: str, name: str, sizes: Array) -> Iterator[str]:
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if not sizes.size:
        return
    if (most := sizes.max()) > _HALF.max:
        yield f'overflow: {role} "{name}" reaches {most:.3g}, and float16 ends at 65504'
    elif (typical := np.median(sizes)) < _HALF.smallest_normal:
        limit = "float16 loses digits under 6.1e-05 and has none under 6e-08"
        yield f'underflow: {role} "{name}" is about {typical:.3g}; {limit}'


def _outliers(role: str, name: str, sizes: Array) -> Iterator[str]:
    if sizes.size < 16 or role == "the result":
        return
    sizes = (
        np.append(sizes[:: sizes.size // _SAMPLE | 1], sizes.max())
        if sizes.size > _SAMPLE
        else sizes
    )
    rank = sizes.size - 1 - max(1, sizes.size // 1000)
    most, usual = sizes.max(), np.partition(sizes, rank)[rank]
    if most > _OUTLIER * usual > 0:
        yield (
            f'outlier {role.removeprefix("the ")}: "{name}" reaches {most:.3g}, while nearly all '
            f"of it is under {usual:.3g}, so few levels are left for the rest"
        )


_LOOKS = {"float16": _out_of_range, "8 bits": _outliers, "4 bits": _outliers}
