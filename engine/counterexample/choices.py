"""An instance is a function of its choices. So it can be made again, varied and shrunk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


class Choices:
    """Each choice has a label, so that changing one leaves the others as they were.

    Options are listed simplest first. One that `given` lacks is drawn, or with no `random` is
    the simplest.
    """

    def __init__(self, given: Mapping[str, int], random: Random | None = None) -> None:
        self.given, self.random = given, random
        self.made: dict[str, int] = {}
        self.breadth: dict[str, int] = {}  # how many options each choice had

    def pick(self, label: str, options: Sequence[T]) -> T:
        index = self.made.get(label, self.given.get(label))
        if index is None:
            index = self.random.randrange(len(options)) if self.random else 0
        index = self.made[label] = index % len(options)
        self.breadth[label] = len(options)
        return options[index]

    def rarely(self, label: str, one_in: int) -> bool:
        return self.pick(label, range(one_in)) == one_in - 1

    @property
    def rank(self) -> int:
        """Lower is simpler."""
        return sum(self.made.values())

    def varied(self, random: Random) -> Choices:
        """The same choices with a few drawn anew, more often those that have many options."""
        count = random.choice([1, 2, 3, 5, len(self.made) // 3 + 1])
        anew = random.choices(list(self.breadth), list(self.breadth.values()), k=count)
        return Choices({k: index for k, index in self.made.items() if k not in anew}, random)

    def simpler(self, label: str) -> Iterator[Choices]:
        index = self.made.get(label, 0)
        for lower in sorted({0, 1, 2, index // 2}):
            if lower < index:
                yield Choices({**self.made, label: lower})
