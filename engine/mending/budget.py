"""How much accuracy a mended model may lose."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from engine.check import Row, lost_part, relative_error
from engine.errors import BadInput
from engine.model import is_float

# A's outputs and the mended model's, by name, on one input set. Less is better.
Metric = Callable[[Mapping[str, Any], Mapping[str, Any]], float]

_ONLY_WHOLE_PARTS = 0.5  # as a tolerance, it leaves all other channels to the budget


@dataclass(frozen=True)
class Budget:
    """The most that the loss may be. Without a `metric`, it is each output's relative error."""

    most: float
    metric: Metric | None = None
    is_top1: bool = False  # the loss is the share of argmaxes that disagree

    @classmethod
    def of(cls, given: float | str | Metric, metric: Metric | None = None) -> Budget:
        """From `0.05`, `top1=0.99`, or a function that says whether outputs will do."""
        if callable(given):
            return cls(0.0, partial(_unless_accepted, given))
        name, _, text = str(given).replace(" ", "").lower().rpartition("=")
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if name == "top1" and 0 < number <= 1 and not metric:
            return cls(1 - number + 1e-12, is_top1=True)
        if not name and number < math.inf and (metric or number >= 0):
            return cls(number, metric)
        raise BadInput(
            f'"{given}" is no budget. Give a relative error, such as 0.05, or the share of '
            "argmaxes that must agree, such as top1=0.99."
        )

    def loss(self, rows: Sequence[Row]) -> float:
        """Whatever the budget, a part that is lost wholly is an infinite loss."""
        if (error := output_error(rows)) == math.inf:
            return error
        with np.errstate(all="ignore"):
            if any(lost_part(row, _ONLY_WHOLE_PARTS, True) for row in rows):
                return math.inf
        if self.metric:
            sets = [[row for row in rows if row.case is c] for c in {row.case: 0 for row in rows}]
            sides = (({r.name: r.before for r in s}, {r.name: r.after for r in s}) for s in sets)
            mean = float(np.mean([self.metric(*each) for each in sides]))
            return math.inf if math.isnan(mean) else mean
        return _disagreement(rows) if self.is_top1 else error


def _unless_accepted(accepts: Metric, *sides: Mapping[str, Any]) -> float:
    if not isinstance(said := accepts(*sides), bool | np.bool_):
        raise BadInput("A function as budget= returns True or False. One with a loss is a metric=.")
    return float(not said)


def output_error(rows: Sequence[Row]) -> float:
    """The largest of the outputs' relative L2 errors."""
    names = {row.name for row in rows}
    errors = (relative_error((r.before, r.after) for r in rows if r.name == n) for n in names)
    return max(errors, default=math.inf)


def _disagreement(rows: Sequence[Row]) -> float:
    """Of the output that disagrees most. A key-value cache, with its four axes, has no classes."""
    scores = [r for r in rows if getattr(r.before, "ndim", 0) and r.before.size]
    scores = [row for row in scores if is_float(row.before.dtype)]
    scores = [row for row in scores if row.before.ndim < 4] or scores
    if not scores:
        raise BadInput("top1 needs an output of floats with an axis, and this model has none.")
    changed: dict[str, list[Any]] = {}
    for row in scores:
        moved = row.before.argmax(-1) != row.after.argmax(-1)
        changed.setdefault(row.name, []).append(np.ravel(moved))
    return max(float(np.concatenate(each).mean()) for each in changed.values())
