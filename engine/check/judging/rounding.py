"""How far rounding can move each element of a step's result.

An element that changed by more than a few ulps of its own may be the small difference of large
terms. So both sides are perturbed, and the element may change by as much as it moves then.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import ml_dtypes
import numpy as np

from engine.check.case import Case
from engine.check.cases import edge_values
from engine.check.judging.compare import compare
from engine.check.judging.evidence import Evidence, Row
from engine.check.judging.perturbation import ROUNDED, Perturbation
from engine.check.judging.verdict import Difference, Verdict
from engine.model import Array, is_float
from engine.runtime import Failure, Fragment, evaluate

ULPS = 16
_MOST_SAMPLES = 16  # of each side
_COSTLY = 2**10  # elements of a sum, from which its small ones count as large as the next
# Next to one of their jumps, rounding would explain any change.
_JUMPING = {"Round", "Floor", "Ceil", "Sign", "Cast", "CastLike", "Mod", "ArgMax", "ArgMin"}
_JUMPING |= {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "TopK", "Hardmax"}
_JUMPING |= {"QuantizeLinear", "DynamicQuantizeLinear", "ThresholdedRelu", "Shrink", "NonZero"}


def element_by_element(evidence: Evidence) -> list[Difference]:
    """A difference for each row, but for those of probes on which the old nodes overflow."""
    rounding = _Rounding(evidence)
    found = [(row.case, rounding.compare(row)) for row in evidence.rows]
    plain = [each for _, each in found if isinstance(each, Difference)]
    if any(each.differs and not each.is_probe for each in plain):
        return plain
    doubts = [each for _, each in found if isinstance(each, _Doubt)]
    # A result that is not finite stays in doubt for good, so an overflow goes first.
    void = rounding.overflowing(d.row.case for d in doubts if d.difference.max_abs == np.inf)
    rounding.settle([each for each in doubts if each.row.case not in void])
    settled = [(case, each.settled() if isinstance(each, _Doubt) else each) for case, each in found]
    void |= rounding.overflowing(
        case for case, each in settled if each.differs and case not in void
    )
    return [each for case, each in settled if case not in void]


@dataclass(eq=False)
class _Doubt:
    """The elements of one result that changed by more than their own size explains."""

    row: Row
    difference: Difference
    places: Array  # flat indices
    limits: tuple[float, float]  # the most that each side's rounding may explain
    relative: float
    allowed: Array = field(init=False)

    def __post_init__(self) -> None:
        self.allowed = np.zeros(len(self.places))

    def allow(self, side: int, moved: Any) -> None:
        """`moved` is that side's result when it is perturbed."""
        result = (self.row.before, self.row.after)[side]
        if getattr(moved, "shape", None) == result.shape:
            noise = np.nan_to_num(np.abs(self._at(moved) - self._at(result)), posinf=0)
            self.allowed = np.maximum(self.allowed, noise.clip(max=self.limits[side]))
            still = ~(self._excess() <= 0)
            self.places, self.allowed = self.places[still], self.allowed[still]

    def settled(self) -> Difference:
        if not len(self.places):
            return replace(self.difference, verdict=Verdict.ROUNDING)
        worst = int(np.nan_to_num(self._excess(), nan=np.inf).argmax())
        place, before, after = self.places[worst], self.row.before, self.row.after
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
        before, after = self._at(self.row.before), self._at(self.row.after)
        return np.asarray(np.abs(after - before) - self.relative * np.abs(before) - self.allowed)


class _Rounding:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.operands = evidence, evidence.operands
        self._perturbation: Perturbation | None = None

    @property
    def perturbation(self) -> Perturbation:
        """A sum of n terms may be off by √n more ulps."""
        if self._perturbation is None:
            operands = self.operands
            arrays = [*self.evidence.cases[0].values.values()]
            arrays += [tensor.array for tensor in operands.constants.values()]
            terms = max((getattr(a, "size", 0) for a in arrays), default=0) * operands.has_sums
            exponents = (node.inputs[1] for node in operands.nodes if node.kind == "Pow")
            exact = operands.layout.union(exponents)
            self._perturbation = Perturbation(ULPS + math.sqrt(terms), exact)
        return self._perturbation

    def compare(self, row: Row) -> Difference | _Doubt:
        case, _, name, before, after = row
        is_rounded = isinstance(before, np.ndarray) and before.dtype in ROUNDED
        fits = is_rounded and isinstance(after, np.ndarray) and before.dtype == after.dtype
        if not fits or before.shape != after.shape or np.array_equal(before, after):
            return compare(name, case, before, after)
        if not case.is_probe:
            difference = compare(name, case, before, after)
            is_open = difference.verdict is Verdict.ROUNDING
            return self._doubt(row, difference, self._places(row)) if is_open else difference
        if (fed := _largest(case.values.values())) == np.inf:
            return compare(name, case, before, self._by_finiteness(before, after))
        if not len(places := self._places(row)) and np.isfinite(before).all():
            return Difference(name, case.label, Verdict.ROUNDING, size=before.size, is_probe=True)
        # On a probe, operands may cancel and leave nothing but their rounding.
        weights = _largest(each for each in self.evidence.before.weights.values() if each.size > 1)
        difference = compare(name, case, before, after, least_scale=max(fed, weights))
        is_open = difference.verdict is not Verdict.IDENTICAL
        return self._doubt(row, difference, places) if is_open else difference

    def _by_finiteness(self, before: Array, after: Array) -> Array:
        """On operands that are not finite, what is finite must stay so, whatever its value.

        The rest must stay as it is too, if all runtimes agree on what these ops make of NaN.
        """
        changed = np.isfinite(before) != np.isfinite(after)
        if not self.operands.kinds <= edge_values.KEEP_NAN:
            changed &= np.isfinite(before)
        return np.where(changed, after, before)

    def _places(self, row: Row) -> Array:
        """The flat places of the elements that changed by more than their own size explains."""
        dtype = row.before.dtype
        relative = self.perturbation.error_of(dtype)
        wide: Any = np.float64 if dtype == np.float64 else np.float32
        a, b = (side.reshape(-1).astype(wide, copy=False) for side in (row.before, row.after))
        least = float(ml_dtypes.finfo(dtype).tiny) / (relative if dtype.itemsize > 2 else 1)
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

    def _doubt(self, row: Row, difference: Difference, places: Array) -> _Doubt:
        # New nodes cannot excuse themselves by rounding badly. On a probe the old ones may.
        limit = difference.absolute_tolerance + difference.relative_tolerance * difference.scale
        old_ops = (node.kind for node in self.evidence.before.all_nodes)
        limits = (math.inf if row.case.is_probe and _JUMPING.isdisjoint(old_ops) else limit, limit)
        return _Doubt(row, difference, places, limits, self.perturbation.error_of(row.before.dtype))

    def settle(self, doubts: Sequence[_Doubt]) -> None:
        """Take from `doubts` the elements that rounding explains."""
        evidence = self.evidence
        for side in (0, 1) * _MOST_SAMPLES:
            if not (doubts := [each for each in doubts if len(each.places)]):
                return
            perturbation, cases = self.perturbation, dict.fromkeys(d.row.case for d in doubts)
            sets = [perturbation.of_values(case.values) for case in cases]
            nodes = perturbation.of_constants((evidence.before, evidence.after)[side])
            ran = evaluate([perturbation.of_results(nodes, sets[0])], sets, evidence.runtime)
            results = dict(zip(cases, ran.results[0], strict=True))
            for doubt in doubts:
                if not isinstance(result := results[doubt.row.case], Failure):
                    doubt.allow(side, result[doubt.row.output])
                elif result.is_fatal:
                    return

    def overflowing(self, cases: Iterable[Case]) -> set[Case]:
        """The probes whose large or tiny numbers take the old nodes out of range.

        They do not count: a step may end an overflow, though not begin one.
        """
        extreme = [each for each in dict.fromkeys(cases) if each.is_probe and _is_extreme(each)]
        if not extreme or self.operands.kinds <= edge_values.NEVER_OVERFLOW:
            return set()
        before = self.evidence.before
        results = [node.outputs[0] for node in before.nodes if node.outputs[0]]
        stored = [node for name in before.constants if (node := before.graph.producer(name))]
        opened = Fragment(before.graph, [*stored, *before.all_nodes], results)
        opened = opened.storing_results() if before.stored else opened
        ran = evaluate([opened], [each.values for each in extreme], self.evidence.runtime)
        pairs = zip(extreme, ran.results[0], strict=True)
        return {case for case, r in pairs if not isinstance(r, Failure) and _largest(r) == np.inf}


def _floats(values: Iterable[Any]) -> list[Array]:
    return [a for a in values if isinstance(a, np.ndarray) and is_float(a.dtype) and a.size]


def _largest(values: Iterable[Any]) -> float:
    """The largest magnitude in the float tensors. NaN counts as infinite."""
    ends = [abs(float(end)) for each in _floats(values) for end in (each.min(), each.max())]
    return max((end if end == end else np.inf for end in ends), default=0.0)


def _is_extreme(case: Case) -> bool:
    """Whether the floats are finite, and some are so large or small that a result may not be."""
    least, most = edge_values.ORDINARY_SIZES
    if (largest := _largest(case.values.values())) > most:
        return largest < np.inf
    return any(((a != 0) & (np.abs(a) < least)).any() for a in _floats(case.values.values()))


def _small_magnitude(values: Array) -> float:
    """The magnitude that three in four of the elements exceed, zeros aside."""
    sample = np.abs(values[:: (values.size // 256) | 1])
    sample = np.sort(sample[(sample > 0) & (sample < np.inf)])
    return float(sample[sample.size // 4]) if sample.size else 0.0
