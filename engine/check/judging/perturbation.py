"""The one model of noise: move numbers by their rounding error, and see how far results move."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np

from engine.check.judging.compare import TOLERANCES
from engine.model import Array, DType, Node, Tensor
from engine.runtime import Fragment

ROUNDED = {np.dtype(name): relative for name, (relative, _) in TOLERANCES.items()}
_PERIOD = 1009
_UNITS = np.random.default_rng(0).choice([-1.25, -1.1, -0.9, -0.75, 0.8, 0.95, 1.05, 1.2], 2**14)
# Their kernels are exact to an ulp of 1, not to an ulp of a result near 0.
_APPROXIMATED = {"Sigmoid", "Softplus", "Gelu", "Swish", "Mish", "Elu", "Selu", "Celu", "GRU"}
_APPROXIMATED |= {"LSTM", "RNN", "LogSoftmax", "HardSigmoid", "HardSwish", "Sin", "Cos"}


class Perturbation:
    """Each call draws anew. The values that `exact` names stay as they are."""

    def __init__(self, ulps: float, exact: Collection[str] = ()) -> None:
        self.ulps, self.exact = ulps, exact
        self._draws = 0

    def error_of(self, dtype: DType) -> float:
        """The relative error of one op. Narrow types are computed in float32, and rounded once."""
        eps = float(ml_dtypes.finfo(dtype).eps)
        return min(self.ulps * eps, ROUNDED[dtype]) if dtype.itemsize > 2 else eps

    def of_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: self._moved(each) if self._applies(name, getattr(each, "dtype", None)) else each
            for name, each in values.items()
        }

    def of_constants(self, side: Fragment) -> Fragment:
        return side.with_constants(self.of_values({n: t.array for n, t in side.constants.items()}))

    def of_results(self, side: Fragment, example: Mapping[str, Any]) -> Fragment:
        """`side` with a Mul and an Add behind each result."""
        scope, dtypes, nodes = side.graph.main, side.dtypes(example), []
        constants = dict(side.constants)
        for node in side.all_nodes:
            name = node.outputs[0]
            if node.bodies or not self._applies(name, dtypes.get(name)):
                nodes.append(node)
                continue
            dtype = dtypes[name]
            factor, shift = self._errors(dtype, 2)
            if node.kind not in _APPROXIMATED and not node.domain:
                shift = math.copysign(float(ml_dtypes.finfo(dtype).smallest_subnormal), shift)
            exact, scaled, times, plus = (f"{name}\0{part}" for part in range(4))
            constants[times] = Tensor(np.array(1 + factor, dtype))
            constants[plus] = Tensor(np.array(shift, dtype))
            nodes += [
                replace(node, outputs=(exact, *node.outputs[1:])),
                Node(-1, "", "Mul", (exact, times), (scaled,), node.scope, ()),
                Node(-1, "", "Add", (scaled, plus), (name,), node.scope, ()),
            ]
        stored = [
            Node(-1, "", "Constant", (), (name,), scope, (), tensor=tensor)
            for name, tensor in constants.items()
        ]
        perturbed = Fragment(side.graph, [*stored, *nodes], side.outputs)
        return perturbed.storing_results() if side.stored else perturbed

    def _applies(self, name: str, dtype: DType | None) -> bool:
        return dtype is not None and dtype in ROUNDED and name not in self.exact

    def _moved(self, array: Array) -> Array:
        factors = 1 + self._errors(array.dtype, min(array.size, _PERIOD))
        spread = factors.astype(np.float64 if array.dtype == np.float64 else np.float32)
        flat, moved = array.reshape(-1), np.empty(array.size, spread.dtype)
        whole = array.size - array.size % _PERIOD
        if whole:
            rows = flat[:whole].reshape(-1, _PERIOD)
            np.multiply(rows, spread, out=moved[:whole].reshape(rows.shape))
        moved[whole:] = flat[whole:] * spread[: array.size - whole]
        return moved.reshape(array.shape).astype(array.dtype, copy=False)

    def _errors(self, dtype: DType, count: int) -> Array:
        self._draws += 1
        start = self._draws * 7 % (len(_UNITS) - _PERIOD)
        return _UNITS[start : start + count] * self.error_of(dtype)
