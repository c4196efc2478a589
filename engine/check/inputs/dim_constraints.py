"""What each node asks of its operands' dynamic sizes in order to run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import zip_longest

from engine.check.inputs.dim_algebra import evaluated
from engine.model import BINARY, RESHAPING, Dim, Graph, Node, Size, dims, same

PASS_ON = RESHAPING | {"Cast", "Identity", "Transpose", "Slice", "Expand"}
_INDEX_DEPTH = 12


class Fit(Enum):
    EQUAL = auto()
    BROADCAST = auto()  # equal, or one of them is 1
    AT_MOST = auto()


@dataclass(frozen=True, eq=False)
class Constraint:
    node: Node
    left: Size
    fit: Fit
    right: Size

    def is_broken_at(self, sizes: Mapping[str, int]) -> bool:
        left, right = evaluated(self.left, sizes), evaluated(self.right, sizes)
        if left is None or right is None or left == right:
            return False
        if self.fit is Fit.AT_MOST:
            return left > right
        return self.fit is Fit.EQUAL or 1 not in (left, right)

    def equations(self) -> Iterator[tuple[Size, Size]]:
        """Sizes that meet it by being equal. A slice `min(a, b)` is taken to be whole."""
        first, *others = (*_parts(self.left), *_parts(self.right))
        return ((first, other) for other in others)


def _parts(size: Size) -> list[Size]:
    parts = [part for each in dims.parts_of(size, "either") for part in dims.parts_of(each, "min")]
    return [each for each in parts if isinstance(each, Dim)] or parts


def constraints(graph: Graph) -> list[Constraint]:
    """Each once, in running order."""
    found: dict[tuple[str, Fit, str], Constraint] = {}
    for node in graph.walk():
        for left, fit, right in _asked(graph, node):
            is_met = same(left, right) or (
                fit is Fit.BROADCAST and (same(left, 1) or same(right, 1))
            )
            if not is_met and (isinstance(left, Dim) or isinstance(right, Dim)):
                key = (dims.spelling(left), fit, dims.spelling(right))
                found.setdefault(key, Constraint(node, left, fit, right))
    return list(found.values())


Asked = Iterator[tuple[Size, Fit, Size]]


def _asked(graph: Graph, node: Node) -> Asked:
    shapes: list[Sequence[Size]] = [graph.fact(name).shape or () for name in node.inputs]
    if node.kind in BINARY or node.kind == "Where":
        yield from _aligned(shapes, Fit.BROADCAST)
    elif node.kind == "Expand":
        yield from _aligned([shapes[0], graph.fact(node.inputs[1]).content or ()], Fit.BROADCAST)
    elif node.kind == "MatMul" and all(shapes):
        a, b = shapes
        yield a[-1], Fit.EQUAL, b[-min(2, len(b))]
        yield from _aligned([a[:-2], b[:-2]], Fit.BROADCAST)
    elif node.kind == "Concat" and all(shapes):
        axis = node.attrs.get("axis", 0) % len(shapes[0])
        yield from _aligned([(*s[:axis], *s[axis + 1 :]) for s in shapes], Fit.EQUAL)
    elif node.kind == "Reshape" and shapes[0] and (result := graph.fact(node.outputs[0]).shape):
        yield dims.product(shapes[0]), Fit.EQUAL, dims.product(result)
    elif node.kind == "Attention" and all(len(each) > 2 for each in shapes[:3]):
        yield from _attention(*shapes)
    elif node.kind in ("Gather", "GatherElements", "GatherND") and shapes[0]:
        yield from _indexing(graph, node, shapes[0])


def _aligned(shapes: Iterable[Sequence[Size]], fit: Fit) -> Asked:
    for column in zip_longest(*(shape[::-1] for shape in shapes)):
        sizes = [s for s in column if s is not None and (fit is Fit.EQUAL or not same(s, 1))]
        yield from ((sizes[0], fit, size) for size in sizes[1:])


def _attention(*shapes: Sequence[Size]) -> Asked:
    q, k, v, mask, past_keys, past_values = (*shapes, (), (), ())[:6]
    yield from _aligned([each[:1] for each in (q, k, v, past_keys, past_values)], Fit.EQUAL)
    yield from _aligned([k[-2:-1], v[-2:-1]], Fit.EQUAL)
    yield from _aligned([past_keys[-2:-1], past_values[-2:-1]], Fit.EQUAL)
    keys = k[-2] + sum(past_keys[-2:-1])
    yield from _aligned([mask, (q[0], 1, q[-2], keys)], Fit.BROADCAST)


def _indexing(graph: Graph, node: Node, table: Sequence[Size]) -> Asked:
    """Indices that count up to a dynamic size must stay within a dynamic table."""
    if node.kind != "GatherND":
        indexed = [(node.inputs[1], table[node.attrs.get("axis", 0) % len(table)])]
    elif (joined := graph.producer(node.inputs[1])) and joined.kind == "Concat":
        indexed = list(zip(joined.inputs, table[node.attrs.get("batch_dims", 0) :], strict=False))
    else:
        return
    for name, rows in indexed:
        if isinstance(rows, Dim) and isinstance(last := _largest(graph, name, _INDEX_DEPTH), Dim):
            yield last + 1, Fit.AT_MOST, rows


def _largest(graph: Graph, name: str, depth: int) -> Size | None:
    """The largest element of indices that are made of ranges and sizes."""
    if (content := graph.fact(name).content) and len(content) == 1:
        return content[0]
    if not depth or not (node := graph.producer(name)):
        return None
    if node.kind in PASS_ON - {"Slice"}:
        return _largest(graph, node.inputs[0], depth - 1)
    if node.kind == "Range" and graph.fact(node.inputs[2]).content == (1,):
        limit = _largest(graph, node.inputs[1], 0)
        return None if limit is None else limit - 1
    if node.kind in ("Add", "Mul"):
        a, b = (_largest(graph, each, depth - 1) for each in node.inputs)
        if a is not None and b is not None:
            return a + b if node.kind == "Add" else a * b
    return None
