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

    def pick(self, label: str, options: Sequence[T]) -> T:
        index = self.made.get(label, self.given.get(label))
        if index is None:
            index = self.random.randrange(len(options)) if self.random else 0
        index = self.made[label] = index % len(options)
        return options[index]

    def rarely(self, label: str, one_in: int) -> bool:
        return self.pick(label, range(one_in)) == one_in - 1


def varied(made: Mapping[str, int], random: Random) -> Choices:
    """The same choices, with a few of them drawn anew."""
    count = min(len(made), random.choice([1, 2, 3, 5, len(made) // 4 + 1]))
    forgotten = random.sample(list(made), count)
    return Choices({label: made[label] for label in made if label not in forgotten}, random)


def simpler(made: Mapping[str, int], label: str) -> Iterator[Choices]:
    index = made.get(label, 0)
    for lower in sorted({0, 1, 2, index // 2}):
        if lower < index:
            yield Choices({**made, label: lower})
