"""Time the models of two steps against each other on onnxruntime."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine import limits
from engine.costs.sizes import typical_inputs
from engine.errors import BadInput, brief
from engine.files import save
from engine.stepping import Fork, Step, Stepper
from engine.workers import Pool, WorkerError, WorkerLost

# One worker, so that two measurements never compete with each other.
POOL = Pool(Path(__file__).with_name("timing_functions.py"), size=1)

_DEVIATIONS = 2.6  # luck gets this far once in a hundred times
_LEAST_EFFECT = 0.03  # where a session happens to lie in memory can do this much


class Spread(NamedTuple):
    """Half of the samples lie between `low` and `high`."""

    low: float
    median: float
    high: float

    @classmethod
    def of(cls, samples: Sequence[float]) -> Spread:
        return cls(*map(float, np.percentile(samples, [25, 50, 75])))


@dataclass(frozen=True)
class Timing:
    """Seconds per run. The two samples of one index were taken one right after the other."""

    optimised: bool  # by onnxruntime's own optimiser
    inputs: str
    first: Sequence[float]
    second: Sequence[float]

    @property
    def speedup(self) -> Spread:
        """How many times as fast the second model is, round by round."""
        return Spread.of([a / b for a, b in zip(self.first, self.second, strict=True)])

    @property
    def finding(self) -> str:
        """Of the second model, by a sign test: it must win or lose more rounds than luck would.

        The speed-up's spread, to two decimals, must not include 1 either.
        """
        lead = sum((a > b) - (a < b) for a, b in zip(self.first, self.second, strict=True))
        is_luck = abs(lead) < _DEVIATIONS * math.sqrt(len(self.first))
        low, median, high = self.speedup
        if is_luck or abs(median - 1) < _LEAST_EFFECT or round(low, 2) <= 1 <= round(high, 2):
            return "no clear difference"
        return "faster" if lead > 0 else "slower"


def measure(stepper: Stepper, first: Step, second: Step, seconds: float = 1.5) -> list[Timing]:
    """With onnxruntime's optimiser off and then on, for about `seconds` each, on one thread."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, name)) for name in ("first.onnx", "second.onnx")]
        if stepper.checker and stepper.checker.baseline.failure:
            raise BadInput(stepper.checker.baseline.problem)
        inputs, defaults = typical_inputs(stepper), stepper.original.main.defaults
        fork = Fork.at(first)
        for step, path in zip((first, second), paths, strict=True):
            save(fork.goto(step), path)
        given = {*stepper.inputs.arrays, *stepper.inputs.ranges}
        feeds = {n: v for n, v in inputs.values.items() if n not in defaults or n in given}
        gigabytes = sum(file.stat().st_size for file in Path(folder).iterdir()) / 2**30
        patience = seconds + 3 * limits.MODEL_SECONDS + limits.SECONDS_PER_GIGABYTE * gigabytes
        timings = []
        for optimise in (False, True):
            try:
                times = POOL.call("time_models", paths, feeds, optimise, seconds, seconds=patience)
            except WorkerLost as error:
                raise BadInput(f"The models could not be timed: onnxruntime {error}.") from error
            except WorkerError as error:
                raise BadInput(f"The models could not be timed: {brief(error)}") from error
            timings.append(Timing(optimise, inputs.label, *times))
        return timings
