"""What interleaved runs of two models show, and how sure that is."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

_CONFIDENCE = 0.95
_LEAST_EFFECT = 1.01  # no number of runs tells a smaller change from a model's place in memory


class Finding(StrEnum):
    FASTER = "faster"
    SLOWER = "slower"
    NO_CHANGE = "no measurable change"


@dataclass(frozen=True)
class Timing:
    """Traces hold these. Field names are keys in the file: add to them, never change them."""

    before_ms: float
    after_ms: float
    speedup: float  # how many times as fast the second model is
    low: float
    high: float
    rounds: int
    phase: str = ""  # of a decoder: prefill or decode
    inputs: str = ""
    threads: int = 1

    @classmethod
    def of(
        cls,
        loads: Sequence[Sequence[tuple[float, float]]],
        phase: str = "",
        inputs: str = "",
        threads: int = 1,
    ) -> Timing:
        """From the seconds of both models in each round, for each time that they were loaded.

        The speed-up is the median of the rounds' own, as the two runs of a round share the
        machine's load. Its range holds that median's confidence interval, and each load's median.
        """
        by_load = [[before / after for before, after in rounds] for rounds in loads]
        ratios = sorted(ratio for each in by_load for ratio in each)
        speedup, outside = statistics.median(ratios), _outside_the_interval(len(ratios))
        bounds = [ratios[outside], ratios[-1 - outside], *map(statistics.median, by_load)]
        before_ms = 1e3 * statistics.median(before for rounds in loads for before, _ in rounds)
        low, high = min(bounds) / _LEAST_EFFECT, max(bounds) * _LEAST_EFFECT
        after_ms = before_ms / speedup
        return cls(before_ms, after_ms, speedup, low, high, len(ratios), phase, inputs, threads)

    @property
    def finding(self) -> Finding:
        """Of the second model. As it is printed, the range must not include 1."""
        if round(self.low, 2) > 1:
            return Finding.FASTER
        return Finding.SLOWER if round(self.high, 2) < 1 else Finding.NO_CHANGE


@dataclass(frozen=True)
class Trial:
    """A branch that a search for the fastest model timed against the best before it.

    Traces hold these too.
    """

    choice: str
    base: int  # the id of the step that it was timed against
    end: int  # and of its own last step
    timings: tuple[Timing, ...]
    is_kept: bool
    problem: str = ""  # why it has no timings, or was not kept although it is faster


def is_faster(timings: Sequence[Timing]) -> bool:
    """On some inputs, and slower on none."""
    findings = {each.finding for each in timings}
    return Finding.FASTER in findings and Finding.SLOWER not in findings


def _outside_the_interval(count: int) -> int:
    """How many samples lie on either side of the median's interval, by the sign test."""
    outside, chance = 0, 1 / 2**count
    while (chance := chance + math.comb(count, outside + 1) / 2**count) <= (1 - _CONFIDENCE) / 2:
        outside += 1
    return outside
