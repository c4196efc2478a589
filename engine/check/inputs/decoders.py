"""Recognise a decoder's key-value cache, and make the inputs that go with it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.check.inputs.dim_algebra import Formulas, free_symbols, name_of
from engine.check.inputs.uses import is_integer, readers_of, table_rows
from engine.model import Array, Dim, Graph, Size

# (batch, cached tokens, new tokens): a padded batch, prefill, and decode.
PHASES = ((2, 5, 7), (3, 0, 6), (1, 4, 1))
_MOST_TOKEN_TYPES = 16


@dataclass(frozen=True)
class Cache:
    past: list[str]  # the dims that count the cached tokens
    new: list[str]  # and the new ones; none if there is always one
    masks: list[str]  # the inputs that mark padding
    positions: list[str]

    def phases(self, number: int, roles: Mapping[str, str]) -> Iterator[dict[str, int]]:
        """Sizes for the dims of `roles`: those of phase `number`, then those of the others."""
        for turn in range(len(PHASES)):
            batch, past, new = PHASES[(number + turn) % len(PHASES)]
            counts = [dict.fromkeys(self.past, past), dict.fromkeys(self.new, new)]
            first = counts[0] | counts[1] if new > 1 else counts[1] | counts[0]
            others = {name: batch if role == "batch" else 8 for name, role in roles.items()}
            yield {name: first.get(name, others[name]) for name in first | others if name in roles}

    def phase_at(self, sizes: Mapping[str, int]) -> str:
        if not sizes[self.past[0]]:
            return "prefill"
        return "decode" if all(sizes[name] == 1 for name in self.new) else "cache and new tokens"

    def masks_and_positions(
        self,
        values: Mapping[str, Any],
        guessed: Collection[str],
        sizes: Mapping[str, int],
        table_rows: Mapping[str, int | None],
    ) -> dict[str, Array]:
        """A position counts the tokens before it that are no padding."""
        made = {name: _padded(values[name]) for name in self.masks if name in guessed}
        masks = [made.get(name, values[name]) for name in self.masks]
        for name in (each for each in self.positions if each in guessed):
            shape = values[name].shape
            total = sizes[self.past[0]] + shape[-1]
            fitting = (each for each in masks if each.shape == (*shape[-2:-1], total))
            counts = np.cumsum(next(fitting, np.ones(total)) != 0, axis=-1)[
                ..., total - shape[-1] :
            ]
            positions = np.clip(counts - 1, 0, (table_rows[name] or total) - 1)
            made[name] = np.broadcast_to(positions, shape).astype(values[name].dtype, order="C")
        return made


def _padded(mask: Array) -> Array:
    """The first row is full, the last is padded on the left, and any others on the right."""
    padded, length = np.ones_like(mask), mask.shape[1]
    padded[1:-1, max(length - 1, 1) :] = 0
    padded[1:][-1:, : min(2, length - 1)] = 0
    return padded


def find_cache(graph: Graph, formulas: Formulas) -> Cache | None:
    """The inputs of `graph` have the shapes that `formulas` give them."""
    grown = [each for name in graph.main.inputs for each in _appended(graph, name, formulas)]
    past = _names(size for size, _ in grown) or _named_past(graph)
    if not past:
        return None
    shapes = {name: shape for name in graph.main.inputs if (shape := graph.fact(name).shape)}
    tokens = [name for name in shapes if is_integer(graph.fact(name))]
    new = _names(size for _, size in grown) or _names(shapes[name][-1] for name in tokens[:1])
    masks = [
        name
        for name, shape in shapes.items()
        if len(shape) == 2 and (past[0] in _names(shape[1:]) or "mask" in name.lower())
        if name in tokens or graph.fact(name).dtype == bool or "mask" in name.lower()
    ]
    new = [name for name in new if name not in past]
    per_token = [n for n in tokens if n not in masks and _names(shapes[n][-1:]) == new[:1]]
    return Cache(past, new, masks, _positions(graph, per_token))


def _appended(graph: Graph, name: str, formulas: Formulas) -> Iterator[tuple[Size, Size]]:
    """The length of the input `name` and of what the model appends to it, if it is a cache."""
    if len(graph.fact(name).shape or ()) < 3:
        return
    sums = [found for size in formulas.values() if len(found := free_symbols(size)) > 1]
    for node, index in readers_of(graph, name):
        if node.kind == "Attention" and index == 4:
            axis, appended = -2, node.inputs[1]
        elif node.kind == "Concat" and index == 0 and len(node.inputs) == 2:
            axis, appended = node.attrs.get("axis", 0), node.inputs[1]
        else:
            continue
        old, new = (graph.fact(each).shape or () for each in (node.inputs[index], appended))
        if appended in graph.main.inputs and node.kind == "Concat":
            continue
        if -len(old) <= axis < len(old) and isinstance(length := old[axis], Dim):
            is_handed_on = any(map(graph.is_output, node.outputs))
            if is_handed_on or any(length.symbols <= each for each in sums):
                yield length, new[axis] if -len(new) <= axis < len(new) else 1


def _named_past(graph: Graph) -> list[str]:
    """For a cache that goes into an op that ONNX does not define."""
    shapes = (graph.fact(name).shape or () for name in graph.main.inputs)
    names = _names(size for shape in shapes if len(shape) > 3 for size in shape)
    return [name for name in names if name.lower().startswith("past") and name.isidentifier()]


def _positions(graph: Graph, per_token: list[str]) -> list[str]:
    """Token ids index the largest table, and token types a tiny one."""
    rows = {name: table_rows(graph, list(readers_of(graph, name))) for name in per_token}
    vocabulary = max(filter(None, rows.values()), default=0)
    return [
        name
        for name, count in rows.items()
        if "position" in name.lower()
        or (vocabulary and (count is None or _MOST_TOKEN_TYPES < count < vocabulary))
    ]


def _names(sizes: Iterable[Size]) -> list[str]:
    symbols = (symbol for size in sizes for symbol in sorted(free_symbols(size)))
    return list(dict.fromkeys(map(name_of, symbols)))
