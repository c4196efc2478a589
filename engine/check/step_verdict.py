"""Run the two sides of a step on the same cases, and give the verdict."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from engine.check import edge_values, masked_scores, reference
from engine.check.compare import (
    Difference,
    Outcome,
    Verdict,
    compare,
    conclude,
    is_probe,
    unchecked,
)
from engine.check.coverage import not_covering
from engine.check.operands import Operands
from engine.check.probes import ORDINARY_UP_TO, Cases
from engine.check.rounding import ROUNDED, Doubt, Rounding
from engine.model import is_float
from engine.runtime import Failure, Fragment, Result, runner

_TINY = 5e-4


def compare_sides(
    before: Fragment,
    after: Fragment,
    cases: Cases,
    remember: Callable[[str, dict[str, Any]], None] | None = None,
) -> Outcome:
    """`cases` are real values, and probes if their label starts with that word.

    `remember` is given each label with the old nodes' results, which then need no second run.
    """
    before.rounds_every_node = after.rounds_every_node = before.uses_float16 or after.uses_float16
    old, new = runner.run([before, after], list(cases.values()))
    for label, results in zip(cases, old, strict=True):
        if remember and not (isinstance(results, Failure) or before.rounds_every_node):
            remember(label, dict(zip(before.outputs, results, strict=True)))
    if isinstance(old[0], Failure) and old[0].fatal:  # a probe, or the new nodes, may be to blame
        real = {label: each for label, each in cases.items() if not is_probe(label)}
        gap = f"the probes, on which {old[0].reason}"
        old, new = (runner.run([side], list(real.values()))[0] for side in (before, after))
        outcome = _Comparison(before, after, real).verdict(old, new)
        return not_covering(outcome, gap) if len(real) < len(cases) else outcome
    if isinstance(old[0], Failure) and old[0].no_kernel:
        second_old, second_new = runner.run([before, after], list(cases.values()), reference=True)
        if isinstance(second_old[0], Failure) or isinstance(second_new[0], Failure):
            return unchecked(f"no kernel: {old[0].reason}")
        outcome = _Comparison(before, after, cases, True).verdict(second_old, second_new)
        return reference.doubted(outcome, before, after)
    outcome = _Comparison(before, after, cases).verdict(old, new)
    if outcome.verdict is Verdict.DIFFERS and reference.is_steadier(outcome, before, after):
        return _second_opinion(before, after, cases) or outcome
    if outcome.verdict is Verdict.DIFFERS and (exact := masked_scores.with_exact_sums(before)):
        old = runner.run([exact], list(cases.values()))[0]
        second = _Comparison(exact, after, cases).verdict(old, new)
        if second.verdict in (Verdict.IDENTICAL, Verdict.ROUNDING):
            return Outcome(Verdict.ROUNDING, masked_scores.NOTE, second.differences)
    return outcome


def _second_opinion(before: Fragment, after: Fragment, cases: Cases) -> Outcome | None:
    """`rounding`, if the two sides agree on onnx.reference in every case."""
    old, new = runner.run([before, after], list(cases.values()), reference=True)
    if any(isinstance(each[0], Failure) for each in (old, new)):
        return None
    outcome = _Comparison(before, after, cases, True).verdict(old, new)
    if outcome.verdict in (Verdict.DIFFERS, Verdict.UNCHECKED):
        return None
    return Outcome(Verdict.ROUNDING, reference.STEADIER, outcome.differences)


class _Comparison:
    def __init__(
        self, before: Fragment, after: Fragment, cases: Cases, by_reference: bool = False
    ) -> None:
        self.before, self.cases, self.by_reference = before, cases, by_reference
        self.operands = Operands(before, after)

    @cached_property
    def rounding(self) -> Rounding:
        return Rounding(self.operands, self.cases, self.by_reference)

    @np.errstate(all="ignore")
    def verdict(self, old: list[Result], new: list[Result]) -> Outcome:
        found: list[Difference | Doubt] = []
        for label, olds, news in zip(self.cases, old, new, strict=True):
            if isinstance(olds, Failure):
                continue
            if isinstance(news, Failure):
                if news.is_for_want_of_resources:
                    return unchecked(f"on the new nodes, {news.reason}")
                where = f" ({label})" * is_probe(label)
                return Outcome(Verdict.DIFFERS, f"the new nodes do not run{where}: {news.reason}")
            pairs = enumerate(zip(olds, news, strict=True))
            found += [self._compare(label, index, a, b) for index, (a, b) in pairs]
        if all(
            isinstance(r, Failure) for n, r in zip(self.cases, old, strict=True) if not is_probe(n)
        ):
            assert isinstance(old[0], Failure)
            return unchecked(f"the old nodes do not run: {old[0].reason}")
        outcome = conclude(self._settled(found), reference.NOTE if self.by_reference else "")
        worst = outcome.worst if outcome.verdict is Verdict.DIFFERS else None
        return self._with_witness(outcome, worst) if worst and worst.is_probe else outcome

    def _compare(self, label: str, output: int, before: Any, after: Any) -> Difference | Doubt:
        name = self.before.outputs[output]
        is_rounded = isinstance(before, np.ndarray) and before.dtype in ROUNDED
        fits = is_rounded and isinstance(after, np.ndarray) and before.dtype == after.dtype
        if not fits or before.shape != after.shape or np.array_equal(before, after):
            return compare(name, label, before, after)
        if not is_probe(label):
            difference = compare(name, label, before, after)
            if difference.verdict is not Verdict.ROUNDING:
                return difference
            places = self.rounding.doubtful(before, after)
            return self.rounding.doubt(difference, output, (before, after), places)
        if not (fed := _largest(self.cases[label].values())) < np.inf:
            after = np.where(edge_values.beyond_infinity(before, after), before, after)
            return compare(name, label, before, after)
        places = self.rounding.doubtful(before, after)
        if not len(places) and np.isfinite(before).all():  # nobody reads a passed probe's figures
            return Difference(name, label, Verdict.ROUNDING, size=before.size)
        # On a probe, operands may cancel and leave nothing but their rounding.
        difference = compare(name, label, before, after, least_scale=max(fed, self._weight_scale))
        if difference.verdict is Verdict.IDENTICAL:
            return difference
        return self.rounding.doubt(difference, output, (before, after), places)

    @cached_property
    def _weight_scale(self) -> float:
        return _largest(each for each in self.before.weights.values() if each.size > 1)

    def _settled(self, found: list[Difference | Doubt]) -> list[Difference]:
        plain = [each for each in found if isinstance(each, Difference)]
        if any(each.verdict is Verdict.DIFFERS and not each.is_probe for each in plain):
            return plain
        doubts = [each for each in found if isinstance(each, Doubt) and len(each.places)]
        if doubts:
            # A result that is not finite stays in doubt for good, so an overflow goes first.
            lost = {d.difference.inputs for d in doubts if d.difference.max_abs == np.inf}
            lost = {label for label in lost if self._overflows(label)}
            self.rounding.settle([each for each in doubts if each.difference.inputs not in lost])
        differences = [each.settled() if isinstance(each, Doubt) else each for each in found]
        differing = {each.inputs for each in differences if each.verdict is Verdict.DIFFERS}
        void = {label for label in differing if self._overflows(label)}
        return [each for each in differences if each.inputs not in void]

    def _overflows(self, label: str) -> bool:
        """Whether large or tiny numbers of a probe take the old nodes out of range.

        Their result is then no yardstick: a step may end an overflow, though not begin one.
        """
        values = self.cases[label]
        if not is_probe(label) or self.operands.kinds <= edge_values.NEVER_OVERFLOW:
            return False
        if not _is_extreme(values.values()):
            return False
        results = [node.outputs[0] for node in self.before.nodes if node.outputs[0]]
        stored = [n for name in self.before.constants if (n := self.before.graph.producer(name))]
        opened = Fragment(self.before.graph, [*stored, *self.before.all_nodes], results)
        opened.rounds_every_node = self.before.rounds_every_node
        result = runner.run([opened], [values], self.by_reference)[0][0]
        return not isinstance(result, Failure) and not _largest(result) < np.inf

    def _with_witness(self, outcome: Outcome, worst: Difference) -> Outcome:
        """Say that only a probe shows the difference, and on which numbers."""
        values = self.cases[worst.inputs]
        index = None if self.operands.has_sums else worst.worst_index
        if not self.operands.kinds.isdisjoint(edge_values.MOVING):
            index = None
        shown = [f"{name} = {_shown(values[name], index)}" for name in self.before.inputs[:3]]
        reason = f"{outcome.reason}. Seen only on this probe, with {', '.join(shown)}"
        return replace(outcome, reason=reason, witness=values)


def _largest(values: Iterable[Any]) -> float:
    """The largest magnitude in the float tensors. NaN counts as infinite."""
    floats = (each for each in values if isinstance(each, np.ndarray) and is_float(each.dtype))
    ends = [abs(float(end)) for each in floats if each.size for end in (each.min(), each.max())]
    return max((end if end == end else np.inf for end in ends), default=0.0)


def _is_extreme(values: Collection[Any]) -> bool:
    """Whether the floats are finite, and some are so large or small that a result may not be."""
    if (largest := _largest(values)) > ORDINARY_UP_TO:
        return largest < np.inf
    floats = (each for each in values if isinstance(each, np.ndarray) and is_float(each.dtype))
    return any(((each != 0) & (np.abs(each) < _TINY)).any() for each in floats)


def _shown(value: Any, index: tuple[int, ...] | None) -> str:
    """The element that an element-wise step reads for the result's `index`, or the first few."""
    if not isinstance(value, np.ndarray):
        return "its real value"
    if index and 0 < value.ndim <= len(index) and value.size:
        own = zip(index[-value.ndim :], value.shape, strict=True)
        return str(value[tuple(min(at, size - 1) for at, size in own)])
    if not value.ndim:
        return str(value)
    first = ", ".join(map(str, value.flat[:6])) + ", …" * (value.size > 6)
    return f"{value.dtype}{list(value.shape)} [{first}]"
