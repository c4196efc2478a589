"""The four verdicts, and what stands behind one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from engine.check.case import Case


class Verdict(StrEnum):
    IDENTICAL = "identical"
    ROUNDING = "rounding"
    DIFFERS = "differs"
    UNCHECKED = "unchecked"

    @property
    def is_green(self) -> bool:
        return self in (Verdict.IDENTICAL, Verdict.ROUNDING)


class Strictness(StrEnum):
    EXACT = "exact"  # each element keeps its value, up to rounding, on probes too
    LOSSY = "lossy"  # real values keep within a relative error
    APPROXIMATE = "approximate"  # numbers may move by any amount, and the verdict is never green


@dataclass(frozen=True)
class Allowance:
    """What a policy allows one step, or the model's outputs."""

    strictness: Strictness = Strictness.EXACT
    tolerance: float | None = None  # the relative L2 error; None if that is not even measured
    number_format: str = ""  # the coarser one that the step moves to


@dataclass(frozen=True)
class Difference:
    """How one value changed, on one case."""

    value: str
    inputs: str  # the case's label
    verdict: Verdict
    problem: str = ""  # set when the shape or the type changed, so there are no numbers
    size: int = 0
    nans: int = 0  # elements that are NaN on both sides
    is_probe: bool = False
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
    def differs(self) -> bool:
        return self.verdict is Verdict.DIFFERS

    @property
    def badness(self) -> tuple[bool, bool, float]:
        return self.differs, not self.is_probe, self.max_rel

    @property
    def change(self) -> str:
        if self.problem:
            return f"{self.value}: {self.problem}"
        if self.verdict is Verdict.IDENTICAL:
            return f"{self.value} is identical"
        place = f"{self.value}{list(self.worst_index) or ''}"
        return f"{place} was {self.worst_before!s} and is {self.worst_after!s}"

    def __str__(self) -> str:
        return f"{self.change} ({self.inputs})"


@dataclass(frozen=True)
class Outcome:
    """A verdict and its evidence."""

    verdict: Verdict
    reason: str = ""
    differences: tuple[Difference, ...] = ()
    uncovered: tuple[str, ...] = ()  # what a green verdict does not vouch for; `reason` says it too
    caveat: str = ""  # one of those, if whoever runs the model has to know it
    witness: Case | None = field(default=None, compare=False)  # the probe that alone shows a fault
    error: float | None = None  # relative L2, on real values, if it was measured
    allowance: Allowance = Allowance()
    is_accepted: bool = False  # it is `unchecked` only because the user accepts an approximation

    @property
    def differs(self) -> bool:
        return self.verdict is Verdict.DIFFERS

    @property
    def worst(self) -> Difference | None:
        return max(self.differences, key=lambda each: each.badness, default=None)

    @property
    def max_abs(self) -> float:
        """On real activations, unless only a probe shows the fault."""
        return self.worst.max_abs if self.worst else 0.0

    def not_covering(self, *gaps: str) -> Outcome:
        if not (gaps and self.verdict.is_green):
            return self
        said = "not covered: " * (not self.uncovered) + "; ".join(gaps)
        reason = "; ".join(filter(None, (self.reason, said)))
        return replace(self, reason=reason, uncovered=(*self.uncovered, *gaps))


def unchecked(reason: str) -> Outcome:
    return Outcome(Verdict.UNCHECKED, reason)


def conclude(differences: Sequence[Difference], note: str = "") -> Outcome:
    verdicts = {each.verdict for each in differences}
    verdict = Verdict.ROUNDING if Verdict.ROUNDING in verdicts else Verdict.IDENTICAL
    outcome = Outcome(verdict, note, tuple(differences))
    if Verdict.DIFFERS in verdicts:
        return replace(outcome, verdict=Verdict.DIFFERS, reason=str(outcome.worst))
    return outcome
