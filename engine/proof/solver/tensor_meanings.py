"""The table's second half: ops whose every result depends on many elements."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from engine.model import Array
from engine.proof.question import NoMeaning
from engine.proof.solver.meanings import Meaning, Settings, each


def _reduction(of_row: Callable[[Array], Any]) -> Meaning:
    def meaning(s: Settings, x: Array) -> Array:
        every = () if s.get("noop_with_empty_axes") else range(x.ndim)
        axes = sorted({axis % x.ndim for axis in s.get("axes") or every})
        kept = [size for axis, size in enumerate(x.shape) if axis not in axes]
        rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(math.prod(kept), -1)
        result = np.array([of_row(row) for row in rows], object).reshape(kept)
        return np.expand_dims(result, axes) if s.get("keepdims", 1) else result

    return meaning


def _of_set(name: str) -> Callable[[Array], Any]:
    return lambda row: reduce(lambda a, b: getattr(a, name)(b), row)


_mean = _reduction(lambda row: row.sum() / len(row))
_sum = _reduction(np.sum)


def _softmax(s: Settings, x: Array) -> Array:
    axis = s["axis"] % x.ndim
    powers = each(lambda e: e.call("Exp"), x)
    return powers / _sum({"axes": [axis] if s["opset"] >= 13 else range(axis, x.ndim)}, powers)


def _gemm(s: Settings, a: Array, b: Array, c: Array | None = None) -> Array:
    product = (a.T if s["transA"] else a) @ (b.T if s["transB"] else b) * s["alpha"]
    return product if c is None else product + c * s["beta"]


def _channels(vector: Array, x: Array) -> Array:
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def _normalised(s: Settings, x: Array, scale: Array, bias: Array, mean: Any, var: Any) -> Array:
    deviation = each(lambda v: (v + s["epsilon"]).call("Sqrt"), var)
    return (x - mean) / deviation * _channels(scale, x) + _channels(bias, x)


def _batch_norm(s: Settings, x: Array, scale: Array, bias: Array, mean: Array, var: Array) -> Array:
    if s.get("training_mode") or not s.get("spatial", 1):
        raise NoMeaning("BatchNormalization in training")
    return _normalised(s, x, scale, bias, _channels(mean, x), _channels(var, x))


def _instance_norm(s: Settings, x: Array, scale: Array, bias: Array) -> Array:
    space = {"axes": range(2, x.ndim)}
    mean = _mean(space, x)
    return _normalised(s, x, scale, bias, mean, _mean(space, (x - mean) * (x - mean)))


def _layer_norm(s: Settings, x: Array, scale: Array, bias: Any = None) -> Array:
    last = {"axes": range(s["axis"] % x.ndim, x.ndim)}
    centred = x - _mean(last, x)
    deviation = each(lambda v: (v + s["epsilon"]).call("Sqrt"), _mean(last, centred * centred))
    return centred / deviation * scale + (0 if bias is None else bias)


def _windows(s: Settings, sizes: Any, kernel: Any) -> tuple[list[int], Iterator[Any]]:
    """The result's sizes, and for each place in it the pairs (place in the kernel, place in x)."""
    if s.get("ceil_mode"):
        raise NoMeaning("pooling with ceil_mode")
    rank, mode = len(sizes), s.get("auto_pad", "NOTSET")
    strides, dilations = (np.array(s.get(name) or [1] * rank) for name in ("strides", "dilations"))
    reach = (np.array(kernel) - 1) * dilations + 1
    before, after = np.reshape(s.get("pads") or [0] * 2 * rank, (2, rank))
    if mode.startswith("SAME"):
        if dilations.max() > 1:  # onnxruntime and ONNX pad differently
            raise NoMeaning("auto_pad with dilations")
        total = np.maximum((-(-np.array(sizes) // strides) - 1) * strides + reach - sizes, 0)
        before = (total + (mode == "SAME_LOWER")) // 2
        after = total - before
    result = ((sizes + before + after - reach) // strides + 1).tolist()

    def taps(place: Any) -> list[Any]:
        spots = ((k, place * strides - before + k * dilations) for k in np.ndindex(*kernel))
        return [(k, tuple(at)) for k, at in spots if (at >= 0).all() and (at < sizes).all()]

    return result, ((place, taps(place)) for place in np.ndindex(*result))


def _conv(s: Settings, x: Array, w: Array, bias: Array | None = None) -> Array:
    sizes, windows = _windows(s, x.shape[2:], w.shape[2:])
    y: Any = np.full((len(x), len(w), *sizes), x.flat[0].like(0), object)
    for place, taps in windows:
        for m in range(len(w)):
            first = m // (len(w) // s["group"]) * w.shape[1]
            for k, at in taps:
                y[:, m, *place] += x[:, first : first + w.shape[1]][..., *at] @ w[m][..., *k]
    return y if bias is None else y + _channels(bias, y)


def _conv_transpose(s: Settings, x: Array, w: Array, bias: Array | None = None) -> Array:
    """A Conv backwards: each element of x is spread over the window that it would come from."""
    rank, kernel = x.ndim - 2, w.shape[2:]
    strides, dilations = (np.array(s.get(name) or [1] * rank) for name in ("strides", "dilations"))
    before, after = np.reshape(s.get("pads") or [0] * 2 * rank, (2, rank))
    reach = (np.array(kernel) - 1) * dilations + 1 + (s.get("output_padding") or 0)
    uncropped = (np.array(x.shape[2:]) - 1) * strides + reach
    if s.get("output_shape") or s["auto_pad"].startswith("SAME"):
        total = uncropped - (s.get("output_shape") or x.shape[2:] * strides)[-rank:]
        total = total if s.get("output_shape") else np.maximum(total, 0)
        before = (np.maximum(total, 0) + (s["auto_pad"] != "SAME_UPPER")) // 2
        after = total - before
    sizes = uncropped - before - after
    y: Any = np.full((len(x), w.shape[1] * s["group"], *sizes), x.flat[0].like(0), object)
    for c, *place in np.ndindex(*x.shape[1:]):
        first = c // (len(w) // s["group"]) * w.shape[1]
        for k in np.ndindex(*kernel):
            if ((at := place * strides - before + k * dilations) >= 0).all() and (at < sizes).all():
                y[:, first : first + w.shape[1], *at] += np.outer(x[:, c, *place], w[c, :, *k])
    return y if bias is None else y + _channels(bias, y)


def _pool(of_window: Callable[[Settings, Array], Any]) -> Meaning:
    def meaning(s: Settings, x: Array) -> Array:
        sizes, windows = _windows(s, x.shape[2:], s["kernel_shape"])
        y = np.empty((*x.shape[:2], *sizes), object)
        for place, taps in windows:
            if not taps:
                raise NoMeaning("a window that holds only padding")
            for n, c in np.ndindex(*x.shape[:2]):
                y[n, c, *place] = of_window(s, np.array([x[n, c, *at] for _, at in taps]))
        return y

    return meaning


def _average(s: Settings, window: Array) -> Any:
    counts_padding = s.get("count_include_pad")
    return window.sum() / (math.prod(s["kernel_shape"]) if counts_padding else len(window))


# On whole tensors. A runtime picks the order of their sums, so for floats they hold over the reals.
TENSOR: dict[str, Meaning] = {
    "MatMul": lambda s, a, b: a @ b,
    "Gemm": _gemm,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MaxPool": _pool(lambda s, window: _of_set("max")(window)),
    "AveragePool": _pool(_average),
    "GlobalAveragePool": lambda s, x: _mean({"axes": range(2, x.ndim)}, x),
    "BatchNormalization": _batch_norm,
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": _layer_norm,
    "Softmax": _softmax,
    "LogSoftmax": lambda s, x: each(lambda e: e.call("Log"), _softmax(s, x)),
    "ReduceSum": _sum,
    "ReduceMean": _mean,
    "ReduceProd": _reduction(np.prod),
    "ReduceMax": _reduction(_of_set("max")),
    "ReduceMin": _reduction(_of_set("min")),
    "ReduceL1": _reduction(lambda row: each(lambda e: e.abs(), row).sum()),
    "ReduceSumSquare": _reduction(lambda row: (row * row).sum()),
    "ReduceL2": _reduction(lambda row: (row * row).sum().call("Sqrt")),
    "ReduceLogSum": _reduction(lambda row: row.sum().call("Log")),
    "ReduceLogSumExp": _reduction(lambda row: each(lambda e: e.call("Exp"), row).sum().call("Log")),
}
# Those that are also true of integers, bit for bit.
INTEGER_TENSOR = {"MatMul", "ReduceMax", "ReduceMin"}


def some_reduction(kind: str) -> Meaning:
    """An uninterpreted function. onnxruntime adds integers up as floats, so even order matters."""
    return _reduction(lambda row: row[0].call(kind, *row[1:]))
