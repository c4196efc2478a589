"""How far rounding can move each element of a step's result.

An element that changed by more than a few ulps of its own may be the small difference of large
terms. So both sides are run again with every operand, constant and intermediate result off by its
rounding error, and the element may change by as much as it moves then.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np

from engine.check.compare import TOLERANCES, Difference, Verdict
from engine.check.operands import Operands
from engine.model import Array, DType, Node, Tensor
from engine.runtime import Failure, Fragment, runner

ULPS = 16  # of 32 and 64 bits. Narrower types are computed in float32, and rounded only once.
ROUNDED = {np.dtype(name): relative for name, (relative, _) in TOLERANCES.items()}
_MOST_SAMPLES = 16
_COSTLY = 2**10  # elements of a sum, from which its small ones are given the benefit of the doubt
_PERIOD = 1009
_UNITS = np.random.default_rng(0).choice([-1.25, -1.1, -0.9, -0.75, 0.8, 0.95, 1.05, 1.2], 2**14)
# Their kernels are exact to an ulp of 1, not to an ulp of a result near 0.
_APPROXIMATED = {"Sigmoid", "Softplus", "Gelu", "Swish", "Mish", "Elu", "Selu", "Celu", "GRU"}
_APPROXIMATED |= {"LSTM", "RNN", "LogSoftmax", "HardSigmoid", "HardSwish", "Sin", "Cos"}
# Next to one of their jumps, rounding would explain any change.
_JUMPING = {"Round", "Floor", "Ceil", "Sign", "Cast", "CastLike", "Mod", "ArgMax", "ArgMin"}
_JUMPING |= {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "TopK", "Hardmax"}
_JUMPING |= {"QuantizeLinear", "DynamicQuantizeLinear", "ThresholdedRelu", "Shrink", "NonZero"}


@dataclass(eq=False)
class Doubt:
    """The elements of one result that changed by more than their own size explains."""

    difference: Difference
    output: int
    sides: tuple[Array, Array]
    places: Array  # flat indices
    limits: tuple[float, float]  # the most that each side's rounding may explain
    relative: float
    allowed: Array = field(init=False)

    def __post_init__(self) -> None:
        self.allowed = np.zeros(len(self.places))

    def allow(self, side: int, moved: Any) -> None:
        """`moved` is that side's result on slightly other numbers."""
        if getattr(moved, "shape", None) == self.sides[side].shape:
            noise = np.abs(self._at(moved) - self._at(self.sides[side]))
            noise = np.nan_to_num(noise, posinf=0).clip(max=self.limits[side])
            self.allowed = np.maximum(self.allowed, noise)
            still = ~(self._excess() <= 0)
            self.places, self.allowed = self.places[still], self.allowed[still]

    def settled(self) -> Difference:
        if not len(self.places):
            return replace(self.difference, verdict=Verdict.ROUNDING)
        worst = int(np.nan_to_num(self._excess(), nan=np.inf).argmax())
        place, (before, after) = self.places[worst], self.sides
        return replace(
            self.difference,
            verdict=Verdict.DIFFERS,
            relative_tolerance=self.relative,
            absolute_tolerance=float(self.allowed[worst]),
            worst_index=tuple(map(int, np.unravel_index(place, before.shape))),
            worst_before=before.flat[place],
            worst_after=after.flat[place],
        )

    def _at(self, array: Array) -> Array:
        return np.asarray(array.reshape(-1)[self.places], np.float64)

    def _excess(self) -> Array:
        before, after = map(self._at, self.sides)
        return np.asarray(np.abs(after - before) - self.relative * np.abs(before) - self.allowed)


class Rounding:
    """The rounding of one step, on `cases`."""

    def __init__(
        self, operands: Operands, cases: Mapping[str, Mapping[str, Any]], reference: bool
    ) -> None:
        self.operands, self.cases, self.reference = operands, cases, reference
        arrays = [*next(iter(cases.values())).values()]
        arrays += [tensor.array for tensor in operands.constants.values()]
        terms = max((getattr(each, "size", 0) for each in arrays), default=0) * operands.has_sums
        self.ulps = ULPS + math.sqrt(terms)
        self._draws = 0

    @cached_property
    def _exact(self) -> set[str]:
        exponents = (node.inputs[1] for node in self.operands.nodes if node.kind == "Pow")
        return self.operands.layout.union(exponents)

    def error_of(self, dtype: DType) -> float:
        """The relative error that one operation may make."""
        eps = float(ml_dtypes.finfo(dtype).eps)
        return min(self.ulps * eps, ROUNDED[dtype]) if dtype.itemsize > 2 else eps

    def doubtful(self, before: Array, after: Array) -> Array:
        """The flat places of the elements that changed by more than their own size explains."""
        relative = self.error_of(before.dtype)
        wide: Any = np.float64 if before.dtype == np.float64 else np.float32
        a, b = (side.reshape(-1).astype(wide, copy=False) for side in (before, after))
        least = float(ml_dtypes.finfo(before.dtype).tiny) / (relative if before.itemsize > 2 else 1)
        if self.operands.has_sums and a.size >= _COSTLY:
            least = max(least, _small_magnitude(a))
        error, allowed = a - b, np.abs(a)
        np.abs(error, out=error)
        np.clip(allowed, least, np.finfo(wide).max, out=allowed)
        allowed *= relative
        if (within := error <= allowed).all():
            return np.empty(0, int)
        places = np.flatnonzero(~within)
        a, b = a[places], b[places]
        return np.asarray(places[(a != b) & ~(np.isnan(a) & np.isnan(b))])

    def doubt(
        self, difference: Difference, output: int, sides: tuple[Array, Array], places: Array
    ) -> Doubt:
        # New nodes cannot excuse themselves by rounding badly. On a probe the old ones may.
        limit = difference.absolute_tolerance + difference.relative_tolerance * difference.scale
        old_ops = (node.kind for node in self.operands.before.all_nodes)
        trusted = difference.is_probe and _JUMPING.isdisjoint(old_ops)
        limits = (math.inf if trusted else limit, limit)
        return Doubt(difference, output, sides, places, limits, self.error_of(sides[0].dtype))

    def settle(self, doubts: Sequence[Doubt]) -> None:
        """Take from `doubts` the elements that rounding explains."""
        sides = (self.operands.before, self.operands.after)
        for sample in range(2 * _MOST_SAMPLES):
            doubts = [each for each in doubts if len(each.places)]
            if not doubts:
                return
            labels = list(dict.fromkeys(each.difference.inputs for each in doubts))
            sets = [self._shaken_values(self.cases[label]) for label in labels]
            side = self._shaken(sides[sample % 2], sets[0])
            results = dict(zip(labels, runner.run([side], sets, self.reference)[0], strict=True))
            for doubt in doubts:
                if not isinstance(result := results[doubt.difference.inputs], Failure):
                    doubt.allow(sample % 2, result[doubt.output])
                elif result.fatal:
                    return

    def _is_exact(self, name: str, dtype: DType | None) -> bool:
        is_rounded = dtype is not None and dtype in ROUNDED
        return not is_rounded or name in self._exact

    def _shaken_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: value if self._is_exact(name, getattr(value, "dtype", None)) else self._off(value)
            for name, value in values.items()
        }

    def _off(self, array: Array) -> Array:
        factors = 1 + self._errors(array.dtype, min(array.size, _PERIOD))
        spread = factors.astype(np.float64 if array.dtype == np.float64 else np.float32)
        if array.size > _PERIOD:
            spread = np.tile(spread, array.size // _PERIOD + 1)[: array.size]
        return np.asarray(array * spread.reshape(array.shape)).astype(array.dtype, copy=False)

    def _errors(self, dtype: DType, count: int) -> Array:
        self._draws += 1
        start = self._draws * 7 % (len(_UNITS) - _PERIOD)
        return _UNITS[start : start + count] * self.error_of(dtype)

    def _shaken(self, side: Fragment, example: Mapping[str, Any]) -> Fragment:
        """`side` with its constants a little off, and a Mul and an Add behind each result."""
        scope, dtypes = side.graph.main, side.dtypes(example)
        constants = self._shaken_values({name: t.array for name, t in side.constants.items()})
        nodes = []
        for node in side.all_nodes:
            name = node.outputs[0]
            if node.bodies or self._is_exact(name, dtype := dtypes.get(name)):
                nodes.append(node)
                continue
            assert dtype is not None
            factor, shift = self._errors(dtype, 2)
            if node.kind not in _APPROXIMATED and not node.domain:
                shift = math.copysign(float(ml_dtypes.finfo(dtype).smallest_subnormal), shift)
            exact, scaled, times, plus = (f"{name}\0{part}" for part in range(4))
            constants |= {times: np.array(1 + factor, dtype), plus: np.array(shift, dtype)}
            nodes += [
                replace(node, outputs=(exact, *node.outputs[1:])),
                Node(-1, "", "Mul", (exact, times), (scaled,), node.scope, ()),
                Node(-1, "", "Add", (scaled, plus), (name,), node.scope, ()),
            ]
        stored = [
            Node(-1, "", "Constant", (), (name,), scope, (), tensor=Tensor(array))
            for name, array in constants.items()
        ]
        shaken = Fragment(side.graph, [*stored, *nodes], side.outputs)
        shaken.rounds_every_node = side.rounds_every_node
        return shaken


def _small_magnitude(values: Array) -> float:
    """The magnitude that three in four of the elements exceed, zeros aside."""
    sample = np.abs(values[:: (values.size // 256) | 1])
    sample = np.sort(sample[(sample > 0) & (sample < np.inf)])
    return float(sample[sample.size // 4]) if sample.size else 0.0
