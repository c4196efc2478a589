"""Transposes that vanish."""

from engine import Draft, Shape, Value, is_float, need, op, rule, same
from engine.model import RESHAPING, Size
from engine.rewrite import earlier_shape
from rules.helpers import means_itself, need_movable, reshape_target
from rules.kernels import prefer_matmul_of_floats
from rules.transposes.perms import Perm, transposed


@rule("y = Transpose(Transpose(x, perm=p), perm=q)", bypass=True)
def merge_transposes(x: Value, p: Perm, q: Perm) -> Value | Draft:
    """Two permutations in a row are one permutation."""
    return transposed(x, [p[i] for i in q])


@rule("y = Transpose(x, perm=perm)", late=True)
def transpose_to_reshape(x: Value, perm: Perm, y: Value) -> Draft:
    """Moving only axes of size 1 moves no data."""
    moved = [axis for axis in perm if not same(x.shape[axis], 1)]
    need(
        moved == sorted(moved),
        "the axes that may be longer than 1 must keep their order",
        says="in the shape {x.shape}, the order {perm} moves only axes of size 1",
    )
    need_movable(y)
    return op.Reshape(x, reshape_target(x, y.shape))


def grouped_axes(fine: Shape, coarse: Shape) -> list[list[int]]:
    """For each axis of `coarse`, the run of axes of `fine` whose sizes multiply to it."""
    groups: list[list[int]] = []
    waiting = list(range(len(fine)))
    for size in coarse:
        groups.append([])
        covered: Size = 1
        while waiting and not same(covered, size):
            groups[-1].append(waiting.pop(0))
            covered *= fine[groups[-1][-1]]
        need(
            covered == size,
            "the first Reshape may only join neighbouring axes",
            says="the size {size} is made of neighbouring axes",
            routine=True,
        )
    need(
        not waiting,
        "the first Reshape may only join neighbouring axes",
        says="the first Reshape, from {fine} to {coarse}, only joins neighbouring axes",
    )
    return groups


@rule("joined = reshaping(x, *_); y = reshaping(Transpose(joined, perm=perm), *_)")
def drop_reshapes_around_transpose(x: Value, joined: Value, perm: Perm, y: Value) -> Value | Draft:
    """Axes that are joined, moved and parted again can be moved side by side."""
    groups = grouped_axes(x.shape, joined.shape)
    whole = [axis for group in perm for axis in groups[group]]
    need(
        y.shape == [x.shape[axis] for axis in whole],
        "the second must part the same axes",
        says="{y} has the shape {y.shape}, so the same axes are parted again",
    )
    return transposed(x, whole)


@rule("y = Reshape(Transpose(stack, perm=[0, 2, 1]), _)")
def part_before_transposing(stack: Value, y: Value) -> Draft:
    """A stack of matrices can be given its leading axes first, which merges two Reshapes."""
    need(
        stack.op_type in RESHAPING and not stack.is_shared,
        "there would be no node fewer",
        says="{stack} comes from a {stack.op_type} that nothing else reads",
        routine=True,
    )
    need(
        y.rank > 3 and y.shape[-2:] == stack.shape[:0:-1],
        "the Reshape may only part the first axis",
        says="the Reshape only parts the first axis, into {y.shape[:-2]}",
    )
    source, swap = stack.look_through()[0], [*range(y.rank - 2), y.rank - 1, y.rank - 2]
    shape = Shape(y.shape[axis] for axis in swap)
    if source.shape == (1, *shape):  # one of queries, keys and values that were packed together
        return op.Transpose(op.Squeeze(source, axes=[0]), perm=swap)
    return op.Transpose(op.Reshape(source, reshape_target(source, shape)), perm=swap)


@rule("""
    stack = Transpose(x, perm=p)
    parted = Reshape(stack, _)
    y = Transpose(parted, perm=[0, 1, 3, 2])
""")
def merge_transposes_across_reshape(
    x: Value, p: Perm, stack: Value, parted: Value, y: Value
) -> Draft:
    """The matrices of a stack can be transposed before its first axis is parted."""
    need(
        stack.rank == 3 and parted.shape[2:] == stack.shape[1:],
        "the Reshape may only part the first axis",
        says="the Reshape only parts the first axis, into {y.shape[:2]}",
    )
    sizes = list(y.shape) if y.shape.is_static else earlier_shape(y)
    need(
        sizes is not None
        and all(map(y.site.graph.is_positive, y.shape[1:]))
        and means_itself(y.shape[0], 0, stack),
        "a vector must hold the result's shape, with no 0 in it",
        says="{sizes} holds the result's shape",
    )
    return op.Reshape(transposed(x, [p[0], p[2], p[1]]), sizes)


@rule("""
    inner = (Softmax | LogSoftmax)(Transpose(x, perm=p), axis=axis)
    y = Transpose(inner, perm=q)
""")
def drop_transposes_around_softmax(x: Value, p: Perm, q: Perm, axis: int, inner: Value) -> Draft:
    """From opset 13, a softmax takes any one axis where it is."""
    need(
        x.opset >= 13,
        "before opset 13, a softmax covers all axes from `axis` on",
        says="in opset {x.opset}, a softmax works along any one axis",
    )
    return transposed(inner.op(x, axis=p[axis]), [p[i] for i in q])


@rule("""
    t = Transpose(x, perm=[1, 0])
    y = Gemm(t, b, opt(c)) | Gemm(a, t, opt(c)) | MatMul(t, b) | MatMul(a, t)
""")
def fuse_transpose_into_gemm(x: Value, a: Value | None, b: Value, c: Value, y: Value) -> Draft:
    """Gemm can read either matrix transposed at no cost."""
    prefer_matmul_of_floats(y)
    if y.op_type == "MatMul":
        need(
            (a or b).rank == 2 and is_float(y.dtype),
            "Gemm takes only matrices of floats",
            says="{y} is a product of two {y.dtype} matrices, which Gemm takes",
        )
        need(
            y.opset >= 11,
            "before opset 11, Gemm needs a bias",
            says="in opset {y.opset}, Gemm needs no bias",
            routine=True,
        )
        if b and b.op_type == "DequantizeLinear":
            need(
                x.op_type == b.op_type,
                "the kernel for quantised weights alone cannot transpose",
                says="both operands are quantised, and that kernel can transpose",
                routine=True,
            )
    flag = "transB" if a else "transA"
    flipped = y.attrs | {flag: int(not y.attrs.get(flag))}
    return op.Gemm(a, x, c, **flipped) if a else op.Gemm(x, b, c, **flipped)
