"""An instance is a function of its choices. So it can be made again, varied and shrunk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")


class Choices:
    """Each choice has a label, so that changing one leaves the others as they were.

    Options are listed simplest first, and likely ones more than once. A choice that `given` lacks
    is drawn, or with no `random` is the simplest.
    """

    def __init__(self, given: Mapping[str, int], random: Random | None = None) -> None:
        self.given, self.random = given, random
        self.made: dict[str, int] = {}
        self._options: dict[str, Sequence[Any]] = {}

    def pick(self, label: str, options: Sequence[T]) -> T:
        index = self.made.get(label, self.given.get(label))
        if index is None:
            index = self.random.randrange(len(options)) if self.random else 0
        index = self.made[label] = index % len(options)
        self._options[label] = options
        return options[index]

    def rarely(self, label: str, one_in: int) -> bool:
        return self.pick(label, (False,) * (one_in - 1) + (True,))

    @property
    def rank(self) -> int:
        """Lower is simpler."""
        return sum(self.made.values())

    def varied(self, random: Random) -> Choices:
        """The same choices but for a few, more often those that have many options."""
        weights = [min(len(set(options)), 24) for options in self._options.values()]
        count = random.choice([1, 1, 2, 2, 3, 5])
        given = dict(self.made)
        for label in random.choices(list(self._options), weights, k=count):
            options, now = self._options[label], self.made[label]
            others = [index for index, each in enumerate(options) if each != options[now]]
            given[label] = random.choice(others or [now])
        return Choices(given, random)

    def simpler(self, label: str) -> Iterator[Choices]:
        index = self.made.get(label, 0)
        for lower in sorted({0, 1, 2, index // 2}):
            if lower < index:
                yield Choices({**self.made, label: lower})
