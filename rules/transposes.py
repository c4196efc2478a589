"""Transposes move down the graph until they meet, and then merge or cancel."""

from typing import Any

import numpy as np

from engine import Array, Draft, Value, need, op, rule, same
from rules.helpers import positive_axes, reshape_target

Perm = tuple[int, ...]


def transposed(x: Any, perm: Any) -> Any:
    return x if list(perm) == sorted(perm) else op.Transpose(x, perm=perm)


def untransposed(constant: Array, perm: Perm) -> Array:
    """What a broadcast constant must be, for an operand that is not yet transposed."""
    if constant.ndim == 0:
        return constant
    aligned = constant.reshape((1,) * (len(perm) - constant.ndim) + constant.shape)
    return aligned.transpose(np.argsort(perm))


@rule("y = Transpose(Transpose(x, perm=p), perm=q)", bypass=True)
def merge_transposes(x: Value, p: Perm, q: Perm) -> Value | Draft:
    """Two permutations in a row are one permutation."""
    return transposed(x, [p[i] for i in q])


@rule("y = Transpose(x, perm=perm)", late=True)
def transpose_to_reshape(x: Value, perm: Perm, y: Value) -> Draft:
    """Moving only axes of size 1 moves no data."""
    moved = [axis for axis in perm if not same(x.shape[axis], 1)]
    need(moved == sorted(moved), "the axes that may be longer than 1 must keep their order")
    return op.Reshape(x, reshape_target(x, y.shape))


@rule("y = unary(Transpose(x, perm=perm), *opt(limits))")
def sink_transpose_unary(x: Value, perm: Perm, limits: list[Value], y: Value) -> Draft:
    """An element-wise op does not care about the order of the axes."""
    return op.Transpose(y.op(x, *limits, **y.attrs), perm=perm)


@rule("""
    t = Transpose(x, perm=perm)
    other = const(k) | Transpose(z, perm=perm)
    y = (binary | PRelu)(t, other) | binary(other, t)
""")
def sink_transpose_binary(
    x: Value, z: Value, k: Array | None, perm: Perm, t: Value, y: Value
) -> Draft:
    """An element-wise op can come before the Transpose if its other operand is turned to match."""
    if k is not None:
        need(k.ndim <= len(perm), "the constant must not add axes")
    other = z if k is None else untransposed(k, perm)
    operands = [x, other] if y.inputs[0] == t else [other, x]
    return op.Transpose(y.op(*operands, **y.attrs), perm=perm)


@rule("y = Concat(*Transpose(xs, perm=perms), axis=axis)")
def sink_transpose_concat(xs: list[Value], perms: list[Perm], axis: int) -> Draft:
    """Equally transposed tensors can be joined first and transposed once."""
    need(len(set(perms)) == 1, "all parts must be transposed alike")
    return op.Transpose(op.Concat(*xs, axis=perms[0][axis]), perm=perms[0])


@rule("t = Transpose(x, perm=perm); y = Resize(t, roi=roi, scales=scales, sizes=sizes, axes=axes)")
def sink_transpose_resize(
    x: Value, perm: Perm, roi: Any, scales: Any, sizes: Any, axes: Perm | None, t: Value, y: Value
) -> Draft:
    """Resize treats each axis by itself, so its settings can be permuted in place of the data."""
    settings = {"roi": roi, "scales": scales, "sizes": sizes}
    named = positive_axes(axes, len(perm)) if axes else range(len(perm))
    if y.mode != "nearest":
        factors = scales or [1 if t.shape[a] == s else 0 for a, s in zip(named, sizes, strict=True)]
        resized = {perm[axis] for axis, factor in zip(named, factors, strict=True) if factor != 1}
        need(resized <= {2, 3} and len(perm) == 4, "runtimes interpolate only H and W of NCHW")
    if axes:
        settings["axes"] = [perm[axis] for axis in named]
    else:
        for name, values in settings.items():
            if values:  # roi has all the starts, and then all the ends
                settings[name] = (
                    np.reshape(values, (-1, len(perm)))[:, np.argsort(perm)].ravel().tolist()
                )
    for name in ("roi", "scales"):
        if settings[name] is not None:
            settings[name] = np.array(settings[name], np.float32)
    return op.Transpose(op.Resize(x, **y.attrs | settings), perm=perm)


@rule("y = reduce(Transpose(x, perm=perm), axes=axes, keepdims=keep, noop_with_empty_axes=noop)")
def sink_transpose_reduce(
    x: Value, perm: Perm, axes: Perm | None, keep: int, noop: int, y: Value
) -> Any:
    """A reduction can take the axes where they are, leaving less, or nothing, to transpose."""
    need(axes or not noop, "with no axes this node reduces nothing")
    reduced = sorted({perm[axis] for axis in positive_axes(axes, len(perm))} if axes else perm)
    result = y.op(x, axes=reduced, keepdims=keep)
    if not keep:
        return transposed(result, np.argsort(np.argsort([a for a in perm if a not in reduced])))
    in_place = all(new == old or {new, old} <= {*reduced} for new, old in enumerate(perm))
    return result if in_place else op.Transpose(result, perm=perm)


@rule("t = Transpose(x, perm=perm); y = Pad(t, pads=pads, constant_value=_, axes=None)")
def sink_transpose_pad(x: Value, perm: Perm, pads: Perm, y: Value) -> Draft:
    """Pad treats each axis by itself, so its amounts can be permuted in place of the data."""
    amounts = np.reshape(pads, (2, -1))[:, np.argsort(perm)].ravel()
    fill = y.constant_value or None
    return op.Transpose(op.Pad(x, pads=amounts, constant_value=fill, mode=y.mode), perm=perm)


@rule("""
    t = Transpose(x, perm=[1, 0])
    y = Gemm(t, b, opt(c)) | Gemm(a, t, opt(c))
""")
def fuse_transpose_into_gemm(x: Value, a: Value | None, b: Value, c: Value, y: Value) -> Draft:
    """Gemm can read either matrix transposed at no cost."""
    if a is None:
        return op.Gemm(x, b, c, **y.attrs | {"transA": 1 - y.transA})
    return op.Gemm(a, x, c, **y.attrs | {"transB": 1 - y.transB})
