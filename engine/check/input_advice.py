"""What to tell the user when no guessed input runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from engine.check.dim_algebra import free_symbols, name_of
from engine.check.dim_constraints import Fit
from engine.check.dim_relations import Relations
from engine.model import Graph, Size, dim_name, dims

_IN_GENERAL = "Set its dim sizes or value ranges, or give real inputs as a file."


def advice(graph: Graph, relations: Relations, sizes: Mapping[str, int], reason: str) -> str:
    """`reason` is why the model does not run when its dims have these `sizes`."""
    if broken := relations.broken_at(sizes):
        sign = "<=" if broken.fit is Fit.AT_MOST else "="
        left, right = (_written(each) for each in (broken.left, broken.right))
        need = f"{broken.node.op_type} {broken.node.label} needs {left} {sign} {right}"
        return f"{need}. {_flags(graph, (broken.left, broken.right), sizes)}"
    failed = (n for n in graph.walk() if f"{n.op_type} {n.label}:" in reason)
    if node := next(failed, None):
        shapes = [shape for name in node.inputs[:3] if (shape := graph.fact(name).shape)]
        if flags := _flags(graph, (size for shape in shapes for size in shape), sizes):
            return f"Its operands are {' and '.join(map(str, shapes))}. {flags} {_IN_GENERAL}"
    return _IN_GENERAL


def _written(size: Size) -> str:
    return dims.spelling(size).replace("?", "")


def _flags(graph: Graph, involved: Iterable[Size], sizes: Mapping[str, int]) -> str:
    """For each dim, the flag for the first input that has it."""
    wanted = {name_of(symbol) for size in involved for symbol in free_symbols(size)}
    flags = []
    for name in graph.main.inputs:
        shape = [dim_name(size) for size in graph.fact(name).shape or ()]
        if found := [each for each in dict.fromkeys(shape) if each in wanted]:
            wanted.difference_update(found)
            values = ", ".join(f"{each}={sizes[each]}" for each in found)
            flag = f"--input-shape {name}:{','.join(str(sizes.get(each, each)) for each in shape)}"
            flags.append(f"{values} is set by {flag}")
    return "; ".join(flags) + "." if flags else ""
