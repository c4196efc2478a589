"""What can be known before the model runs."""

from typing import Any

import numpy as np

from engine import Array, Draft, Value, need, op, rule, same
from engine.errors import Remedy
from engine.model import Dim, divide
from engine.rewrite import (
    captured,
    compute,
    earlier_equal,
    earlier_shape,
    earlier_size,
    growth_limit,
    is_random,
    is_standard,
)
from rules.helpers import PACKED_TYPES, reshape_target

SIZE_ARITHMETIC = """(Shape | Size | Gather | Slice | Concat | Transpose | Expand | Cast | Where
    | Abs | Neg | ReduceProd | reshaping | binary)"""


def stored_bytes(values: list[Value]) -> int:
    """As far as the values' types and shapes are known."""
    return sum(
        value.size * value.dtype.itemsize
        for value in values
        if value and value.fact.dtype is not None and value.fact.shape and value.shape.is_static
    )


@rule("[*ys] = anything(*opt(const(_)))")
def fold_constants(ys: list[Value]) -> list[Array | None]:
    """A node that reads only constants always gives the same result, so it can be stored."""
    y = next(filter(None, ys))
    need(
        is_standard(ys),
        "an unknown op is left alone",
        says="{y.op_type} is an op of the ONNX standard",
        routine=True,
    )
    need(
        not is_random(ys),
        "a random node gives new numbers on every run",
        says="{y.op_type} gives the same numbers on every run",
    )
    need(
        y.op_type != "DequantizeLinear",
        "quantised weights stay quantised",
        says="it does not expand quantised weights",
        routine=True,
    )
    if y.op_type in ("Cast", "CastLike"):
        need(
            not y.dtype.name.startswith(PACKED_TYPES),
            "runtimes round to this type differently",
            says="all runtimes round to {y.dtype} alike",
            routine=True,
        )
    need(
        all(each.array is not None for each in captured(ys)),
        "its body reads computed values",
        says="it has no subgraph that reads a computed value",
        routine=True,
    )
    freed = stored_bytes([each for each in {*y.inputs} if each and not each.is_shared])
    growth = stored_bytes(ys) - freed
    need(
        growth <= growth_limit(y),
        "the file must not grow much",
        says="the result's shape does not make the file much larger",
        routine=True,
    )
    results = compute(ys)
    growth = sum(each.nbytes for each in results if each is not None) - freed
    need(
        growth <= growth_limit(y),
        "the file must not grow much",
        says="storing the result changes the file's size by {growth} bytes, "
        "and the limit is {growth_limit(y)}",
    )
    return results


@rule(f"y = {SIZE_ARITHMETIC}(*_)")
def fold_shape(y: Value) -> Array:
    """Sizes that are fixed need not be measured while the model runs."""
    need(
        y.elements.is_static,
        "a dim that is read here is dynamic",
        says="{y} is always {y.elements}",
        remedy=Remedy.FIX_DIMS,
    )
    return np.array(y.elements, y.dtype).reshape(y.shape)


def keeps_sizes_known(x: Value, y: Value) -> bool:
    """False where an exporter has fixed a dim of `y` that is dynamic in `x`."""
    sizes = (each for value in (x, y) for each in value.shape if isinstance(each, Dim))
    is_known = all(symbol.kind == "input" for size in sizes for symbol in size.symbols)
    return not is_known or same(x.size, y.size)


@rule("y = Reshape(x, target)")
def simplify_reshape_shape(x: Value, target: Value, y: Value) -> Draft:
    """A computed shape that only copies dims, or leaves one open, can be written with 0 and -1."""
    need(
        target.array is None,
        "the shape is a constant already",
        says="the new shape, {target}, is computed while the model runs",
    )
    sizes = reshape_target(x, y.shape)
    need(
        -1 not in sizes or x.fact.shape is None or keeps_sizes_known(x, y),
        "with -1 in its place, a known size would become unknown",
        says="each size of {y} stays known",
        routine=True,
        preference=True,
    )
    return op.Reshape(x, sizes)


@rule(f"y = {SIZE_ARITHMETIC}(*_)")
def merge_equal_sizes(y: Value) -> Value | None:
    """Sizes that are known to be equal need to be computed only once."""
    need(
        not y.elements.is_static,
        "fixed sizes are folded instead",
        says="{y} holds the sizes {y.elements}, and not all are fixed",
    )
    equal = earlier_equal(y)
    need(
        equal is not None,
        "no earlier value holds these sizes",
        says="{equal} comes earlier, and holds the same sizes",
    )
    return equal


@rule(
    """
    sizes = Shape(x)
    part = (Gather | Slice)(sizes, *_)
    y = reshaping(part, *_) | (Gather | Slice)(part, *_)
    """,
    bypass=True,
)
def gather_sizes_at_once(sizes: Value, y: Value) -> Draft:
    """Sizes picked from a shape in two moves can be picked in one."""
    places = {size: index for index, size in enumerate(sizes.elements)}
    need(
        all(size in places for size in y.elements),
        "each must be one of the shape's sizes",
        says="{y} holds {y.elements}, and each is in the shape {sizes.elements}",
    )
    return op.Gather(sizes, np.array([places[size] for size in y.elements], int).reshape(y.shape))


@rule("sizes = Shape(x); y = (Gather | Slice)(sizes, *_)", late=True)
def narrow_shape(x: Value, y: Value) -> Draft:
    """From opset 15, Shape can pick a run of dims by itself."""
    need(y.rank == 1, "Shape gives a vector", says="{y} is a vector", routine=True)
    count = len(y.elements)
    starts = [start for start in range(x.rank) if x.shape[start : start + count] == y.elements]
    need(
        starts,
        "the dims must be neighbours",
        says="{y} holds {y.elements}, which stand side by side in the shape {x.shape}",
    )
    return op.Shape(x, start=starts[0], end=starts[0] + count)


@rule("y = (Reshape | Where | Cast)(*_)", late=True)
def rebuild_sizes(y: Value) -> Draft:
    """A vector of sizes that are each at hand is one Concat, however it was shuffled together."""
    need(
        y.rank == 1 and len(y.elements) > 1,
        "it must be a vector of sizes",
        says="{y} is the vector of sizes {y.elements}",
    )
    need(
        not y.elements.is_static,
        "fixed sizes are folded instead",
        says="not all of these sizes are fixed",
        routine=True,
    )
    parts = [
        np.array([size], y.dtype) if isinstance(size, int) else earlier_size(y, size)
        for size in y.elements
    ]
    need(
        all(part is not None for part in parts),
        "each dynamic size needs a vector of its own",
        says="each dynamic size has been computed before",
        remedy=Remedy.FIX_DIMS,
    )
    shuffled = [each for each in y.inputs if each.node and each.array is None]
    need(
        not all(each.is_shared for each in shuffled),
        "there would be no node fewer",
        says="at least one node goes away",
        routine=True,
    )
    return op.Concat(*parts, axis=0)


@rule("filled = ConstantOfShape(_); y = reshaping(filled, *_)")
def fill_in_final_shape(filled: Value, y: Value) -> Draft:
    """A tensor that is filled with one number can be made in the shape that it is given next."""
    sizes = earlier_shape(y)
    need(sizes is not None, "no vector holds that shape", says="{sizes} holds that shape already")
    return op.ConstantOfShape(sizes, **filled.attrs)


@rule("y = Resize(x, opt(roi), opt(_), sizes)")
def simplify_resize_sizes(x: Value, roi: Value | None, sizes: Value, y: Value) -> Draft:
    """Computed sizes that are whole multiples of the input's are constant scales."""
    need(
        sizes.array is None,
        "the sizes are a constant already",
        says="the sizes, {sizes}, are computed while the model runs",
    )
    need(
        y.coordinate_transformation_mode != "tf_crop_and_resize",
        "a crop changes the scale",
        says="the Resize does not crop",
        routine=True,
    )
    need(
        y.keep_aspect_ratio_policy == "stretch",
        "the sizes would be only limits",
        says="the Resize gives exactly these sizes",
        routine=True,
    )
    scales = [divide(y.shape[axis], x.shape[axis]) for axis in y.axes or range(x.rank)]
    need(
        all(isinstance(scale, int) and scale > 0 for scale in scales),
        "each size must be a whole multiple",
        says="{y} has the shape {y.shape}, which is {x.shape} times {scales}",
    )
    return op.Resize(x, roi, np.array(scales, np.float32), **y.attrs)


@rule("y = Range(*bounds)")
def scalarize_range(bounds: list[Any]) -> Draft:
    """A Range with constant bounds is valid only if they are scalars, not vectors of one."""
    vectors = [each for each in bounds if each.array is not None and each.shape == [1]]
    need(
        vectors,
        "no bound is a constant vector",
        says="the bounds {vectors} are vectors of one number",
    )
    return op.Range(*(each.array.reshape(()) if each in vectors else each for each in bounds))
