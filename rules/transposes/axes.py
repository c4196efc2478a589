"""Transposes sink below ops that name axes, which are then renumbered."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine import Draft, Value, is_float, need, op, rule, same
from rules.helpers import positive_axes
from rules.kernels import prefer_transpose_free
from rules.transposes.perms import Perm, transposed, without_axes


def by_old_axes(values: Any, perm: Perm) -> list[Any]:
    """One value for each axis, or all the starts and then all the ends, before the Transpose."""
    return list(np.reshape(values, (-1, len(perm)))[:, np.argsort(perm)].ravel().tolist())


@rule("y = Concat(*Transpose(xs, perm=perms), axis=axis)")
def sink_transpose_concat(xs: list[Value], perms: list[Perm], axis: int) -> Draft:
    """Equally transposed tensors can be joined first and transposed once."""
    prefer_transpose_free(xs[0])
    need(
        len(set(perms)) == 1,
        "all parts must be transposed alike",
        says="all {len(xs)} parts are transposed in the same order, {perms[0]}",
    )
    return op.Transpose(op.Concat(*xs, axis=perms[0][axis]), perm=perms[0])


def resized_axes(named: Sequence[int], scales: Any, sizes: Any, y: Value) -> list[int]:
    """Those of the axes `named` that the Resize `y` may change."""
    if scales:
        return [axis for axis, scale in zip(named, scales, strict=True) if scale != 1]
    if y.keep_aspect_ratio_policy != "stretch":
        return list(named)
    old = y.inputs[0].shape
    return [axis for axis, size in zip(named, sizes, strict=True) if not same(old[axis], size)]


def need_resize_kernel(resized: set[int], rank: int, y: Value) -> None:
    """Runtimes interpolate along the axes after the channels, and linearly in NHWC too."""
    channels_first = resized <= set(range(2, rank)) and (
        rank == 4 or (rank, y.mode) == (5, "linear")
    )
    cancels = y.only_reader is not None and y.only_reader.op_type == "Transpose"
    is_plain = y.mode == "linear" and not y.attrs.get("antialias")
    channels_last = resized <= {1, 2} and rank == 4 and is_plain and cancels
    need(
        channels_first or channels_last,
        "runtimes interpolate only H and W of an image",
        says="only the height and the width of an image are resized",
    )
    coordinates = y.attrs.get("coordinate_transformation_mode")
    need(
        coordinates != "tf_crop_and_resize",
        "runtimes crop only H and W",
        says="the Resize does not crop",
        routine=True,
    )


@rule("""
    t = Transpose(x, perm=perm)
    y = Resize(t, roi=roi, scales=scales, sizes=sizes, axes=axes) | Upsample(t, scales=scales)
""")
def sink_transpose_resize(
    x: Value, perm: Perm, roi: Any, scales: Any, sizes: Any, axes: Perm | None, y: Value
) -> Draft:
    """Resize treats each axis by itself, so its settings can be permuted in place of the data."""
    prefer_transpose_free(x)
    settings = {"roi": roi, "scales": scales, "sizes": sizes}
    named = positive_axes(axes, len(perm)) if axes else range(len(perm))
    if y.mode != "nearest":
        need(
            is_float(y.dtype),
            "runtimes round integers differently in each layout",
            says="{y} is {y.dtype}, so no layout rounds it to integers",
        )
        need_resize_kernel({perm[a] for a in resized_axes(named, scales, sizes, y)}, len(perm), y)
    if axes:
        settings["axes"] = [perm[axis] for axis in named]
    else:
        for name, values in settings.items():
            settings[name] = values and by_old_axes(values, perm)
    for name in ("roi", "scales"):
        if settings[name] is not None:
            settings[name] = np.array(settings[name], np.float32)
    return op.Transpose(y.op(x, **y.attrs | settings), perm=perm)


def reduced_first(x: Value, perm: Perm, y: Value) -> tuple[Draft, Any]:
    """The reduction `y` done on `x` itself, and the permutation that its result still needs."""
    need(
        y.axes or not y.noop_with_empty_axes,
        "with no axes this node reduces nothing",
        says="{y} does reduce some axes",
        routine=True,
    )
    reduced = sorted({perm[axis] for axis in y.axes} if y.axes else perm)
    need(
        y.op_type in ("ReduceMax", "ReduceMin")
        or [axis for axis in perm if axis in reduced] == reduced
        or y.dtype.kind not in "iu",
        "onnxruntime adds integers up as floats, so their order matters",
        says="no integers are added up in another order",
        routine=True,
    )
    result = y.op(x, axes=reduced, keepdims=y.keepdims)
    if not y.keepdims:
        return result, without_axes(perm, reduced).tolist()
    in_place = all(new == old or {new, old} <= {*reduced} for new, old in enumerate(perm))
    return result, sorted(perm) if in_place else perm


@rule("y = reduce(Transpose(x, perm=perm), axes=_)")
def sink_transpose_reduce(x: Value, perm: Perm, y: Value) -> Draft:
    """A reduction can take the axes where they are, leaving less, or nothing, to transpose."""
    prefer_transpose_free(x)
    return transposed(*reduced_first(x, perm, y))


def padded_first(x: Value, perm: Perm, y: Value) -> Draft:
    """The Pad `y` done on `x` itself."""
    axes = y.axes and [perm[axis] for axis in y.axes]
    pads = y.pads if axes else by_old_axes(y.pads, perm)
    return op.Pad(x, pads=pads, axes=axes, constant_value=y.constant_value or None, mode=y.mode)


@rule("t = Transpose(x, perm=perm); y = Pad(t, pads=_, constant_value=_, axes=_)")
def sink_transpose_pad(x: Value, perm: Perm, y: Value) -> Draft:
    """Pad treats each axis by itself, so its amounts can be permuted in place of the data."""
    prefer_transpose_free(x)
    return op.Transpose(padded_first(x, perm, y), perm=perm)


@rule("y = Slice(Transpose(x, perm=perm), starts=starts, ends=ends, axes=axes, steps=steps)")
def sink_transpose_slice(
    x: Value, perm: Perm, starts: Perm, ends: Perm, axes: Perm, steps: Perm
) -> Draft:
    """A Slice can cut the axes where they are, leaving less to transpose."""
    prefer_transpose_free(x)
    cut = op.Slice(x, starts=starts, ends=ends, axes=[perm[axis] for axis in axes], steps=steps)
    return op.Transpose(cut, perm=perm)


@rule("y = Squeeze(Transpose(x, perm=perm), axes=axes)")
def sink_transpose_squeeze(x: Value, perm: Perm, axes: Perm | None) -> Draft:
    """Axes of size 1 can be dropped where they are."""
    prefer_transpose_free(x)
    need(axes, "the Squeeze must name its axes", says="the Squeeze names its axes, {axes}")
    dropped = sorted(perm[axis] for axis in axes or ())
    return transposed(op.Squeeze(x, axes=dropped), without_axes(perm, dropped))


@rule("y = Transpose(Unsqueeze(Transpose(x, perm=p), axes=axes), perm=q)")
def merge_transposes_across_unsqueeze(x: Value, p: Perm, axes: Perm, q: Perm) -> Draft:
    """New axes of size 1 can be added last, so that the Transposes on both sides are one."""
    added = positive_axes(axes, len(q))
    old = [axis for axis in range(len(q)) if axis not in added]
    perm = [p[old.index(axis)] for axis in q if axis in old]
    return op.Unsqueeze(transposed(x, perm), axes=sorted(q.index(axis) for axis in added))
