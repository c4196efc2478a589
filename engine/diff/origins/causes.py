"""What in A's numbers a coarser format cannot hold, and the usual cure."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from engine.check import Checker, Outcome, Unavailable, sides
from engine.model import Array, is_float
from engine.rewrite import Patch
from engine.runtime import Fragment

_HALF = np.finfo(np.float16)
_SAMPLE = 2**16
_OUTLIER = 8  # times the size that all but one number in a thousand stay under
_UNLIKE = 16  # times the peak of another part
_CLIPPED = 1.25  # times the calibrated range


def causes_of(checker: Checker, patch: Patch, outcome: Outcome) -> list[str]:
    """For a step that is quantised, or whose error is over half of what it is allowed."""
    allowance, graph = outcome.allowance, checker.graph
    stands_out = outcome.differs or 2 * (outcome.error or 0) > (allowance.tolerance or 0)
    is_quantized = allowance.number_format.endswith("bits")
    if not outcome.differences or not (is_quantized or stands_out):
        return []
    before, after = sides(graph, patch)
    made = [name for node in before.nodes for name in node.outputs if graph.is_read(name)]
    weights = _floats({name: tensor.array for name, tensor in before.constants.items()})
    for activations in checker.activations[: len(checker.baseline.input_sets)]:
        with contextlib.suppress(Unavailable):
            values = (_floats(activations.get(n, patch.scope)) for n in (before.inputs, made))
            step = _Step(before, after, weights, *values)
            if found := list(
                step.of_levels() if is_quantized else step.of_range(allowance.number_format)
            ):
                return found
    return []


@dataclass
class _Step:
    before: Fragment
    after: Fragment
    weights: dict[str, Array]
    operands: dict[str, Array]
    results: dict[str, Array]

    def of_range(self, number_format: str) -> Iterator[str]:
        roles = {"weight": self.weights, "operand": self.operands, "result": self.results}
        for role, values in roles.items() if number_format == "float16" else ():
            for name, value in values.items():
                sizes = np.abs(value[np.isfinite(value) & (value != 0)])
                if (most := sizes.max(initial=0)) > _HALF.max:
                    yield f'overflow: the {role} "{name}" reaches {most:.3g}; float16 ends at 65504'
                elif sizes.size and (typical := np.median(sizes)) < _HALF.smallest_normal:
                    limit = "float16 loses digits under 6.1e-05 and has none under 6e-08"
                    yield f'underflow: the {role} "{name}" is about {typical:.3g}; {limit}'

    def of_levels(self) -> Iterator[str]:
        yield from self._shared_scales()
        yield from self._clipping()
        brought = set(self.after.constants.values()) - set(self.before.constants.values())
        is_per_channel = any(is_float(t.array.dtype) and t.array.size > 1 for t in brought)
        cure = (
            "keep this node in float" if is_per_channel else "per-channel scales (per_channel=True)"
        )
        yield from _outliers("weight", self.weights, cure)
        cure = "calibrate by percentile, smooth them into the weights, or keep this node in float"
        yield from _outliers("activation", self.operands, cure)

    def _shared_scales(self) -> Iterator[str]:
        values = self.operands | self.results
        for node in (each for each in self.before.nodes if each.kind == "Concat"):
            peaks = sorted((float(np.abs(values[n]).max()), n) for n in node.inputs if n in values)
            if peaks and peaks[-1][0] > _UNLIKE * peaks[0][0] > 0:
                (small, lesser), (large, greater) = peaks[0], peaks[-1]
                yield (
                    f'unlike values share a scale: the Concat joins "{greater}", up to '
                    f'{large:.3g}, and "{lesser}", up to {small:.3g}. The usual cure: keep the '
                    "Concat in float, or bring its parts to one range"
                )

    def _clipping(self) -> Iterator[str]:
        """A pair stands on an operand, or else on the result that it ends in."""
        constants = {name: tensor.array for name, tensor in self.after.constants.items()}
        dequantized = {n.inputs[0]: n.outputs[0] for n in self.after.nodes if n.inputs}
        results = dict(zip(self.after.outputs, self.before.outputs, strict=True))
        for node in (each for each in self.after.nodes if each.op_type == "QuantizeLinear"):
            name = results.get(dequantized.get(node.outputs[0], ""), node.inputs[0])
            value = (self.operands | self.results).get(name)
            scale, zero = (constants.get(each) for each in (*node.inputs, "")[1:3])
            zero = np.zeros((), np.uint8) if zero is None else zero
            if value is None or scale is None or scale.size > 1 or "int" not in zero.dtype.name:
                continue
            levels, step = ml_dtypes.iinfo(zero.dtype), scale.item()
            low, high = ((end - int(zero.item())) * step for end in (levels.min, levels.max))
            least, most = float(value.min()), float(value.max())
            if max(most, high) - min(least, low) > _CLIPPED * (high - low):
                yield (
                    f'clipped: "{name}" goes from {least:.3g} to {most:.3g}, and was '
                    f"calibrated for {low:.3g} to {high:.3g}. The usual cure: calibrate on inputs "
                    "like the real ones"
                )


def _floats(values: Mapping[str, Any]) -> dict[str, Array]:
    arrays = {name: each for name, each in values.items() if isinstance(each, np.ndarray)}
    floats = {name: each for name, each in arrays.items() if is_float(each.dtype) and each.size}
    return {name: each.astype(np.float32, copy=False).ravel() for name, each in floats.items()}


def _outliers(role: str, values: Mapping[str, Array], cure: str) -> Iterator[str]:
    for name, value in ((name, each) for name, each in values.items() if each.size >= 16):
        sample, most = np.abs(value[:: value.size // _SAMPLE | 1]), max(value.max(), -value.min())
        rank = sample.size - 1 - max(1, sample.size // 1000)
        if float(most) > _OUTLIER * (usual := float(np.partition(sample, rank)[rank])) > 0:
            yield (
                f'outlier {role}: "{name}" reaches {most:.3g}, while nearly all of it is under '
                f"{usual:.3g}, so few levels are left for the rest. The usual cure: {cure}"
            )
