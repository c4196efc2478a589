"""What the two sides gave on the same cases."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from engine.check.case import Case
from engine.check.cases.operands import Operands
from engine.check.judging.verdict import Difference
from engine.runtime import Failure, Fragment, Result, Runtime, evaluate


class Row(NamedTuple):
    """One value on one case."""

    case: Case
    output: int
    name: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Evidence:
    before: Fragment
    after: Fragment
    cases: Sequence[Case]
    old: Sequence[Result]
    new: Sequence[Result]
    runtime: Runtime = Runtime.ONNXRUNTIME
    lost_kernel: Failure | None = None  # onnxruntime runs the old nodes, and not the new ones
    gaps: tuple[str, ...] = ()  # what could not be run
    # For whole models: how far rounding alone moves each row. Empty if that took too long.
    noise_floor: Callable[[], Sequence[Difference]] | None = None

    @cached_property
    def operands(self) -> Operands:
        return Operands(self.before, self.after)

    @cached_property
    def rows(self) -> list[Row]:
        """Of the cases on which both sides ran."""
        return [
            Row(case, index, *each)
            for case, old, new in zip(self.cases, self.old, self.new, strict=True)
            if not isinstance(old, Failure) and not isinstance(new, Failure)
            for index, each in enumerate(zip(self.before.outputs, old, new, strict=True))
        ]

    def new_failures(self) -> Iterator[tuple[Case, Failure]]:
        """Where the old nodes ran, and the new ones did not."""
        for case, old, new in zip(self.cases, self.old, self.new, strict=True):
            if isinstance(new, Failure) and not isinstance(old, Failure):
                yield case, new


def gather(
    before: Fragment, after: Fragment, cases: Sequence[Case], runtime: Runtime | None = None
) -> Evidence:
    """Run the two sides of a step."""
    if not after.stored and (before.uses_float16 or after.uses_float16):
        before, after = before.storing_results(), after.storing_results()
    ran = evaluate([before, after], [case.values for case in cases], runtime)
    old, new = ran.results
    if isinstance(crash := old[0], Failure) and crash.is_fatal:  # a probe or either side did it
        if len(filled := [case for case in cases if not case.is_empty_probe]) < len(cases):
            evidence = gather(before, after, filled, runtime)
            return replace(
                evidence, gaps=evidence.gaps or (f"empty inputs, on which {crash.reason}",)
            )
        real = [case for case in cases if not case.is_probe] or cases
        old, new = (
            evaluate([s], [c.values for c in real], ran.runtime).results[0] for s in (before, after)
        )
        gaps = (f"the probes, on which {crash.reason}",) * (len(real) < len(cases))
        return Evidence(before, after, real, old, new, ran.runtime, gaps=gaps)
    had, lacks = ran.missing_kernels or (None, None)
    return Evidence(before, after, cases, old, new, ran.runtime, None if had else lacks)
