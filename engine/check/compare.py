"""Compare two results, and give one of the four verdicts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np

from engine.model import Array, is_float

# The most that rounding is ever allowed on real values: (relative to the element, relative to
# the tensor's scale). Other types must be equal. A step is held to less: see rounding.py.
TOLERANCES = {
    "float64": (1e-9, 1e-10),
    "float32": (1e-4, 1e-5),
    "float16": (1e-2, 4e-3),
    "bfloat16": (4e-2, 3e-2),
}
_HISTOGRAM_SAMPLE = 8192
_HUGE = 9_999.0
_GAP = 100


class Verdict(StrEnum):
    IDENTICAL = "identical"
    ROUNDING = "rounding"
    DIFFERS = "differs"
    UNCHECKED = "unchecked"


@dataclass(frozen=True)
class Difference:
    """How one value changed, on one input set."""

    value: str
    inputs: str  # the label of the input set or probe
    verdict: Verdict
    problem: str = ""  # set when the shape or the type changed, so there are no numbers
    size: int = 0
    is_blank: bool = False  # it holds no number: it is empty, or all NaN
    scale: float = 0.0
    max_abs: float = 0.0
    max_rel: float = 0.0  # max_abs over the scale
    relative_tolerance: float = 0.0
    absolute_tolerance: float = 0.0  # allowed: absolute + relative * |before|
    worst_index: tuple[int, ...] = ()
    worst_before: Any = None
    worst_after: Any = None
    histogram: tuple[tuple[int | None, int], ...] = ()  # (power of ten or None for 0, count)

    @property
    def is_probe(self) -> bool:
        return is_probe(self.inputs)

    def __str__(self) -> str:
        if self.problem:
            return f"{self.value}: {self.problem} ({self.inputs})"
        if self.verdict is Verdict.IDENTICAL:
            return f"{self.value} is identical ({self.inputs})"
        place = f"{self.value}{list(self.worst_index) or ''}"
        return f"{place} was {self.worst_before!s} and is {self.worst_after!s} ({self.inputs})"


@dataclass(frozen=True)
class Outcome:
    """A verdict and its evidence."""

    verdict: Verdict
    reason: str = ""
    differences: tuple[Difference, ...] = ()
    uncovered: tuple[str, ...] = ()  # what a green verdict does not vouch for; `reason` says it too
    witness: Mapping[str, Any] | None = field(default=None, compare=False)  # a probe that differs
    error: float | None = None  # relative L2, on real values, if it was measured
    is_accepted: bool = False  # it is `unchecked` only because the user accepts an approximation

    @property
    def worst(self) -> Difference | None:
        return max(self.differences, key=_badness, default=None)

    @property
    def max_abs(self) -> float:
        """On real activations, unless only a probe shows the fault."""
        return self.worst.max_abs if self.worst else 0.0


def is_probe(label: str) -> bool:
    return label.startswith("probe")


def _badness(difference: Difference) -> tuple[bool, bool, float]:
    return difference.verdict is Verdict.DIFFERS, not difference.is_probe, difference.max_rel


def unchecked(reason: str) -> Outcome:
    return Outcome(Verdict.UNCHECKED, reason)


def conclude(differences: Sequence[Difference], note: str = "") -> Outcome:
    verdicts = {each.verdict for each in differences}
    if Verdict.DIFFERS in verdicts:
        return Outcome(Verdict.DIFFERS, str(max(differences, key=_badness)), tuple(differences))
    verdict = Verdict.ROUNDING if Verdict.ROUNDING in verdicts else Verdict.IDENTICAL
    return Outcome(verdict, note, tuple(differences))


def with_differences(outcome: Outcome, more: Iterable[Difference]) -> Outcome:
    if outcome.verdict in (Verdict.DIFFERS, Verdict.UNCHECKED):
        return outcome
    return conclude([*outcome.differences, *more], outcome.reason)


def compare(
    value: str, inputs: str, before: Any, after: Any, least_scale: float = 0.0, noise: float = 0.0
) -> Difference:
    """The tensor's scale counts as at least `least_scale`, and `noise` is allowed on top."""
    if not (isinstance(before, np.ndarray) and isinstance(after, np.ndarray)):
        return _compare_containers(value, inputs, before, after, noise)
    if before.dtype != after.dtype or before.shape != after.shape:
        problem = f"{before.dtype}{list(before.shape)} became {after.dtype}{list(after.shape)}"
        return Difference(value, inputs, Verdict.DIFFERS, problem, max_abs=np.inf, max_rel=np.inf)
    equal = before == after
    if equal.all():
        return Difference(value, inputs, Verdict.IDENTICAL, "", before.size, not before.size)
    if is_float(before.dtype) and (no_number := np.isnan(before)).any():
        equal |= no_number & np.isnan(after)
        if equal.all():
            blank = bool(no_number.all())
            return Difference(value, inputs, Verdict.IDENTICAL, "", before.size, blank)
    with np.errstate(all="ignore"):
        return _measure(value, inputs, before, after, equal.reshape(-1), least_scale, noise)


def _measure(
    value: str, inputs: str, before: Array, after: Array, equal: Array, least: float, noise: float
) -> Difference:
    relative, of_scale = TOLERANCES.get(before.dtype.name, (0.0, 0.0))
    if before.dtype == object:
        a, b = np.zeros(before.size), ~equal * 1.0
    else:
        wide: Any = np.float32 if is_float(before.dtype) and before.itemsize <= 4 else np.float64
        a, b = (side.reshape(-1).astype(wide, copy=False) for side in (before, after))
    error = np.abs(a - b)
    if not np.isfinite(error).all():
        error[np.isnan(error)] = np.inf
        error[equal] = 0
    scale = scale_of(a)
    absolute = of_scale * max(scale, least) + noise
    worst = int(error.argmax() if error.any() else equal.argmin())
    largest = float(error[worst])
    if largest > absolute:
        excess = error - relative * np.nan_to_num(np.abs(a), posinf=0)
        worst = int(excess.argmax())
        within = bool(excess[worst] <= absolute)
    else:
        within = largest > 0 or relative > 0  # huge integers may differ by less than a double shows
    return Difference(
        value,
        inputs,
        Verdict.ROUNDING if within else Verdict.DIFFERS,
        size=before.size,
        scale=scale,
        max_abs=largest,
        max_rel=largest / scale if scale else np.inf,
        relative_tolerance=relative,
        absolute_tolerance=absolute,
        worst_index=tuple(map(int, np.unravel_index(worst, before.shape))),
        worst_before=before.flat[worst],
        worst_after=after.flat[worst],
        histogram=_histogram(error),
    )


def scale_of(values: Array) -> float:
    """The largest finite magnitude, masks and outliers aside: they would hide every error."""
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if not np.isfinite(low + high):
        finite = np.isfinite(values)
        return max(high, -low) if finite.all() else scale_of(values[finite])
    if max(high, -low) > _HUGE:
        sizes = np.abs(values)
        rest = float(sizes.max(initial=0, where=sizes <= _HUGE))
        if 0 < rest * _GAP < sizes.min(initial=np.inf, where=sizes > _HUGE):
            return rest
    return max(high, -low)


def _histogram(error: Array) -> tuple[tuple[int | None, int], ...]:
    """Errors by power of ten, on evenly spread elements of a big tensor."""
    sample = error[:: (error.size // _HISTOGRAM_SAMPLE) | 1]
    powers = np.floor(np.log10(sample[sample > 0]).clip(-40, 40)).astype(int)
    counts = np.bincount(powers + 40)
    bars = [(int(power) - 40, int(counts[power])) for power in counts.nonzero()[0]]
    return ((None, sample.size - powers.size), *bars)


def _compare_containers(
    value: str, inputs: str, before: Any, after: Any, noise: float
) -> Difference:
    """Sequences, maps and empty optionals."""
    if isinstance(before, dict) and isinstance(after, dict) and before.keys() == after.keys():
        before, after = (np.array([side[key] for key in before]) for side in (before, after))
        return compare(value, inputs, before, after, noise=noise)
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        pairs = enumerate(zip(before, after, strict=True))
        items = [compare(f"{value}[{i}]", inputs, a, b, noise=noise) for i, (a, b) in pairs]
        if items:
            return max(items, key=_badness)
    elif before is not None or after is not None:
        problem = "its length or kind changed"
        return Difference(value, inputs, Verdict.DIFFERS, problem, max_abs=np.inf, max_rel=np.inf)
    return Difference(value, inputs, Verdict.IDENTICAL, is_blank=True)
