"""Search for the cheapest steps to undo.

Steps are ranked by their effect on the outputs, and undone in that order until the budget is met.
Then they are ranked by effect for their cost, and the cheaper of the two answers is pruned.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Collection, Sequence
from typing import NamedTuple

from engine import limits
from engine.check import Case, Row, Verdict
from engine.costs import Ledger
from engine.diff import Comparison, Finding, Progress, quietly
from engine.errors import BadInput
from engine.mending.budget import Budget, output_error
from engine.mending.mended import Mended, mend
from engine.mending.mixing import Mixer
from engine.mending.trials import Trials, alone, is_cheap
from engine.model import Cone, Graph
from engine.runtime import Runtime

_HELD_OUT = 4  # one input set in so many
_ONE_BY_ONE = 32  # steps; from there on, an eighth more are undone at a time


class Point(NamedTuple):
    """One model that was tried."""

    chosen: frozenset[Finding]
    loss: float  # as the budget measures it
    error: float  # relative L2
    weight_bytes: int
    cost: float


class Answer(NamedTuple):
    search: Search
    mended: Mended
    loss: float
    held_out_loss: float | None  # on the input sets that the search did not see
    is_met: bool


class Search:
    """`watch` may raise to stop it. `best` is then the best so far."""

    def __init__(self, comparison: Comparison, budget: Budget | None = None) -> None:
        self.comparison, self.mixer = comparison, Mixer(comparison)
        assert comparison.stepper.checker
        baseline = comparison.stepper.checker.baseline
        if baseline.failure:
            raise BadInput(f"A's outputs are needed to mend B. {baseline.problem}")
        sets, self.is_guessed = baseline.input_sets, not comparison.stepper.inputs.array_sets
        given = len(comparison.stepper.inputs.array_sets)
        kept_out = len(sets) // given * -(-given // _HELD_OUT) if given > 1 and budget else 0
        self.cases: Sequence[Case] = sets[: len(sets) - kept_out]
        self.held_out: Sequence[Case] = sets[len(self.cases) :]
        # A fault is no loss of accuracy, and may show on other inputs alone.
        faults = [f for f in comparison.differing if not (budget and f.is_lossy)]
        self.forced = frozenset(faults if comparison.is_lossy else comparison.at_fault)
        allowed = [each.step.outcome.allowance.tolerance or 0.0 for each in comparison.findings]
        outputs, self.has_budget = comparison.outputs, budget is not None
        if not comparison.is_lossy:
            allowed = [math.inf]
        elif outputs.verdict.is_green:
            allowed = [outputs.allowance.tolerance or 0.0]
        self.budget = budget or Budget(max(allowed))
        self.effects: dict[Finding, float] = {}
        self.points: list[Point] = []
        self.is_stopped = False  # before its end
        self._met: dict[frozenset[Finding], bool] = {}
        self._choices = [
            f for f in self.mixer.pairs.choices() if f.verdict is not Verdict.IDENTICAL
        ]
        self._costs = _costs(comparison, self._choices)
        self._trials = Trials(comparison, self.cases)
        self._watch: Progress = quietly
        self.start = self._point(frozenset())  # B itself

    @property
    def best(self) -> Point:
        """The cheapest that meets the budget, or else the nearest, which may be B."""
        if met := [each for each in self.points if self.meets(each)]:
            return min(met, key=lambda each: (each.cost, len(each.chosen)))
        return min([self.start, *self.points], key=lambda each: (each.loss, each.error, each.cost))

    @property
    def curve(self) -> list[Point]:
        """By size: B, the best, and each model that no smaller one beats."""
        front, best = [self.start], self.best
        for each in sorted(self.points, key=lambda each: (each.weight_bytes, each.loss)):
            if each not in front and (each.loss < min(p.loss for p in front) or each is best):
                front.append(each)
        return front

    def meets(self, point: Point) -> bool:
        return self._met.get(point.chosen, False)

    def answer(self) -> Answer:
        point = self.best
        mended, held_out = mend(self.comparison, point.chosen), None
        if self.held_out:
            held_out = self.budget.loss(
                Trials(self.comparison, self.held_out).run_whole(mended.graph)
            )
        is_met = self.meets(point) if self.has_budget else not mended.outputs.differs
        return Answer(self, mended, point.loss, held_out, is_met)

    def run(self, watch: Progress = quietly, whole_curve: bool = False) -> None:
        """With `whole_curve`, it goes on undoing steps after the budget is met."""
        self._watch, self.is_stopped = watch, True
        self._search(whole_curve)
        self.is_stopped = False

    def _search(self, whole_curve: bool) -> None:
        if self._holds(self._try(())) and not whole_curve:
            return
        self._measure_effects()
        free = [each for each in self._choices if each not in self.forced]
        by_effect = sorted(free, key=self.effects.__getitem__, reverse=True)
        if found := self._undo_in_order(by_effect, whole_curve):
            by_yield = sorted(
                free, key=lambda f: self.effects[f] ** 2 / self._costs[f], reverse=True
            )
            self._bisect(by_yield, len(found.chosen - self.forced))
            self._prune()

    def _measure_effects(self) -> None:
        findings = self.comparison.findings
        self.effects = {each: 0.0 for each in findings if each.verdict is Verdict.IDENTICAL}
        wanted = findings if is_cheap(self.comparison) else self._choices
        moving = [each for each in wanted if each not in self.effects]
        for done, (finding, rows) in enumerate(alone(self.mixer, self._trials, moving), 1):
            is_ruinous = self.budget.loss(rows) == math.inf
            self.effects[finding] = math.inf if is_ruinous else output_error(rows)
            self._watch("measuring each step's effect", done, len(moving))

    def _undo_in_order(self, ranked: list[Finding], to_the_end: bool) -> Point | None:
        """Never all of them, since that gives A."""
        count, found, most = 0, None, len(ranked) - (len(ranked) + len(self.forced) > 0)
        while count < most and (to_the_end or not found):
            count = min(count + (1 if count < _ONE_BY_ONE else count // 8), most)
            self._watch("undoing the worst steps", count, len(ranked))
            point = self._try(ranked[:count])
            found = found or (point if self._holds(point) else None)
        return found

    def _bisect(self, ranked: list[Finding], most: int) -> None:
        """More steps than `most` are no answer: each also costs conversions to and from float."""

        def is_enough(count: int) -> bool:
            self._watch("trying cheaper steps", most - count, most)
            return self._holds(self._try(ranked[:count]))

        if is_enough(most):
            bisect_left(range(most), True, key=is_enough)

    def _prune(self) -> None:
        """Take each undone step again, the costliest first, if the budget still holds."""
        best, base = self.best, None
        order = sorted(best.chosen - self.forced, key=self._costs.__getitem__, reverse=True)
        for done, finding in enumerate(order):
            self._watch("taking back what is not needed", done, len(order))
            if base is not best:
                self._trials.rest_on(self.mixer.without((base := best).chosen)[0])
            if self._holds(point := self._try(best.chosen - {finding})):
                best = point

    def _try(self, steps: Collection[Finding]) -> Point:
        chosen = self.forced.union(steps)
        if known := next((each for each in self.points if each.chosen == chosen), None):
            return known
        self.points.append(self._point(chosen) if chosen else self.start)
        return self.points[-1]

    def _point(self, chosen: frozenset[Finding]) -> Point:
        graph, _ = self.mixer.without(chosen)
        rows, cost = self._trials.run(graph), sum(self._costs.get(each, 0) for each in chosen)
        return Point(chosen, self.budget.loss(rows), output_error(rows), graph.weight_bytes, cost)

    def _holds(self, point: Point) -> bool:
        """Whether it meets the budget in a user's session too, with its fused kernels."""
        if point.chosen not in self._met and point.loss <= self.budget.most:
            rows = self._deployed(self.mixer.without(point.chosen)[0])
            is_within = self.budget.loss(rows) <= self.budget.most
            self._met[point.chosen] = is_within or not (rows or self._deployed(self.comparison.a))
        return self.meets(point)

    def _deployed(self, graph: Graph) -> list[Row]:
        """No rows if it does not run so, or if there is no need to."""
        fits = self.comparison.a.weight_bytes < limits.MAX_COPIED_WEIGHT_BYTES
        is_asked = self.comparison.is_lossy and fits
        return self._trials.run_whole(graph, Runtime.DEPLOYED) if is_asked else []


def _costs(comparison: Comparison, choices: Sequence[Finding]) -> dict[Finding, float]:
    """Each step's share of all the bytes, multiply-adds and steps that can go back to float."""
    ledger = Ledger(comparison.stepper)
    grown = {f: max(_bytes(f.change.old) - _bytes(f.change.new), 0) for f in choices}
    flops = {f: ledger.flops_of(f.change.old.nodes) for f in choices}
    shares = (grown, flops, dict.fromkeys(choices, 1))
    totals = [sum(each.values()) or 1 for each in shares]
    return {f: sum(s[f] / total for s, total in zip(shares, totals, strict=True)) for f in choices}


def _bytes(side: Cone) -> int:
    return sum(node.tensor.array.nbytes for node in side.nodes if node.tensor)
