"""Judge an exact step on its real values, and on probes that are made from them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.check.case import Case, CaseKind
from engine.check.cases.likeness import are_the_same, probe_key
from engine.check.cases.operands import Operands
from engine.check.cases.size_probes import size_probes
from engine.check.cases.value_probes import cropped, slots_of, value_probes
from engine.check.inputs.dim_relations import Relations
from engine.check.judging.coverage import may_hold_numbers
from engine.check.judging.evidence import Evidence, gather
from engine.check.judging.judge import judge
from engine.check.judging.verdict import Allowance, Outcome, Verdict
from engine.model import is_float
from engine.runtime import Fragment

_CHEAP_ELEMENTS = 2**13
_LARGER_SIZES = (8, 64, 1024)
_ULP = float(np.finfo(np.float32).eps)


@dataclass
class Probing:
    before: Fragment
    after: Fragment
    allowance: Allowance
    relations: Relations
    at_sizes: Callable[[Mapping[str, int]], Case | None]  # real operands, if the model runs there
    passed: dict[Hashable, Outcome]  # steps whose probes a repeat, as in the next layer, can skip
    is_foreign: bool  # other tools take no dim to be 0, and their users may never make one so

    def judge(self, real: list[Case]) -> tuple[Outcome, Evidence]:
        if are_the_same(self.before, self.after):  # this shows that it runs, and on what
            evidence = gather(self.before, self.before, real)
            return judge(evidence, self.allowance), evidence
        operands, base = Operands(self.before, self.after), max(real, key=_fitness)
        outcome, evidence = self._from(operands, base, real)
        if not outcome.differs and (filled := self._where_not_empty(evidence, real[0])):
            return self._from(operands, filled, [*real, filled])
        return outcome, evidence

    def _from(self, operands: Operands, base: Case, real: list[Case]) -> tuple[Outcome, Evidence]:
        """The probes of values have the shapes of `base`."""
        slots = slots_of(operands, base.values)
        key = probe_key(operands, slots, base.values)
        if key is not None and key in self.passed:
            evidence = gather(self.before, self.after, real)
            return _with_probes_of(self.passed[key], judge(evidence, self.allowance)), evidence
        cases = [*real, *value_probes(operands, slots, cropped(operands, base.values))]
        cases += size_probes(operands, slots, real[0], self.relations)
        when_empty = None
        while True:
            evidence = gather(self.before, self.after, cases)
            outcome = judge(evidence, self.allowance)
            guess = outcome.witness
            if self.is_foreign and guess and guess.is_empty_probe and guess.kind is CaseKind.PROBE:
                when_empty, cases = outcome, [each for each in cases if not each.is_empty_probe]
                continue
            if not guess or guess.kind is not CaseKind.RESIZED:
                break
            # The model may refuse these sizes, or give the step other operands than were guessed.
            cases.remove(guess)
            if found := self.at_sizes(guess.dims):
                cases.append(Case(guess.label, found.values, CaseKind.PROBE, guess.dims))
        if when_empty and outcome.verdict.is_green:
            reason = (
                f"it is wrong on an empty input, which the model may never get: {when_empty.reason}"
            )
            outcome = replace(outcome, verdict=Verdict.UNCHECKED, reason=reason)
        if (
            key is not None
            and outcome.verdict.is_green
            and set(outcome.uncovered) <= {outcome.caveat}
        ):
            self.passed[key] = outcome
        return outcome, evidence

    def _where_not_empty(self, evidence: Evidence, real: Case) -> Case | None:
        """Real operands at larger sizes, if a result is empty on every input set."""
        empty = {n for n in self.before.outputs if may_hold_numbers(self.before.graph.fact(n))}
        empty -= {
            row.name for row in evidence.rows if not row.case.is_probe and np.size(row.before)
        }
        if not (empty and evidence.rows):
            return None
        slots = slots_of(evidence.operands, real.values)
        larger = size_probes(evidence.operands, slots, real, self.relations, _LARGER_SIZES)
        rows = gather(self.before, self.before, larger).rows if larger else []
        filled = [row for row in rows if row.name in empty and np.size(row.before)]
        for row in sorted(filled, key=lambda row: np.size(row.before)):
            if found := self.at_sizes(row.case.dims):
                return replace(found, label=row.case.label.removeprefix("probe: "))
        return None


def _fitness(case: Case) -> int:
    """Probes want enough elements for many numbers to meet, and no more than are cheap."""
    size = sum(getattr(value, "size", 0) for value in case.values.values())
    return size if size <= _CHEAP_ELEMENTS else -size


def _with_probes_of(earlier: Outcome, outcome: Outcome) -> Outcome:
    """`outcome` is on real values, and `earlier` is that of a step with the same probes."""
    if not outcome.verdict.is_green:
        return outcome
    old, new = (dict.fromkeys(d.value for d in each.differences) for each in (earlier, outcome))
    names = dict(zip(old, new, strict=False))
    probed = [
        replace(d, value=names.get(d.value, d.value)) for d in earlier.differences if d.is_probe
    ]
    is_rounded = any(each.verdict is Verdict.ROUNDING for each in probed)
    return replace(
        outcome.not_covering(*earlier.uncovered),
        verdict=Verdict.ROUNDING if is_rounded else outcome.verdict,
        differences=(*outcome.differences, *probed),
        caveat=earlier.caveat,
    )


def is_below_rounding(outcome: Outcome, real: Sequence[Case]) -> bool:
    """Whether only a probe differs, and by less than the real operands' rounding.

    Dropping the 1e-12 of a layer norm is like that: it is wrong only if a variance can be 0.
    """
    worst = outcome.worst
    if not (outcome.differs and worst) or worst.problem:
        return False
    if any(
        each.verdict is not Verdict.IDENTICAL for each in outcome.differences if not each.is_probe
    ):
        return False
    arrays = (a for case in real for a in case.values.values() if isinstance(a, np.ndarray))
    sizes = [np.abs(each).max() for each in arrays if is_float(each.dtype) and each.size]
    return bool(worst.max_abs < _ULP * min(sizes, default=0))
