"""What an expression may cost. Work is paid for before it is done."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from engine.errors import Decline, InvalidRewrite
from engine.model import Dim
from engine.pattern.value import show

MAX_WORK = 20_000  # one unit is a step of syntax, or an item of a list
MAX_GROWN_ELEMENTS = 16_384  # of an array that is larger than those it is computed from
MAX_INTEGER_BITS = 1024


class Budget:
    def __init__(self) -> None:
        self.work = 0.0

    def spend(self, work: float) -> None:
        self.work += work
        if self.work > MAX_WORK:
            raise InvalidRewrite("the expression takes too much work; write it as a Python rule")

    def pay_for_result(self, thing: Any) -> None:
        """For whatever the next step may do with it."""
        self.spend(1)
        if isinstance(thing, list | tuple):
            for item in thing:
                self.pay_for_result(item)
        elif isinstance(thing, Dim):
            self.spend(sum(len(product) + 1 for product in thing.terms) ** 2 / 16)
        elif isinstance(thing, int) and thing.bit_length() > MAX_INTEGER_BITS:
            raise InvalidRewrite("a number is too large")

    def pay_for_list(self, items: Iterable[Any]) -> None:
        """Arrays in a new list count in full, as numpy may stack them."""
        for item in items:
            if isinstance(item, list | tuple):
                self.pay_for_list(item)
            self.spend(item.size / 64 if isinstance(item, np.ndarray) else 1)

    def pay_for_arrays(self, *operands: Any) -> None:
        """There is enough for a few dozen operations on a weight."""
        if not any(isinstance(each, np.ndarray | np.generic) for each in operands):
            return
        try:
            size = math.prod(np.broadcast_shapes(*map(np.shape, operands)))
        except ValueError as error:
            raise Decline(f"{' and '.join(map(show, operands))} do not broadcast") from error
        if size > max(MAX_GROWN_ELEMENTS, *map(np.size, operands)):
            raise Decline(f"broadcasting would make a constant of {size:,} elements")
        if any(np.asarray(each).dtype.kind in "OUS" for each in operands):
            raise Decline("only arrays of numbers can be computed with")
        self.spend(max(size / 16_384, min(size / 8, 500)))
