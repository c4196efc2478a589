"""What a picture shows, before anything has a place: boxes, arrows and frames."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

_HEAT_FROM_TIME = (0.01, 0.05, 0.15)
_LEAST_TIME = 0.0005


class Role(StrEnum):
    """Why something is in the picture. The value is its CSS class."""

    PLAIN = "plain"
    CONTEXT = "context"
    MATCHED = "matched"
    REMOVED = "removed"
    ADDED = "added"
    CHANGED = "changed"  # by some step so far
    FAILED = "failed"
    OPEN = "open"  # a rule can fire here


class Form(StrEnum):
    OP = "op"
    TERMINAL = "terminal"  # an input, an output, or a wildcard of a pattern
    NOTE = "note"  # stands for what was left out
    STACK = "stack"  # several ops of one kind
    MODULE = "module"  # a folded part of the model


class Detail(NamedTuple):
    """A weight or an attribute."""

    text: str
    marked: bool = False


class Frame(NamedTuple):
    """Surrounds the nodes of one body, or of an unfolded module."""

    key: str
    title: str
    node: int | None = None  # what a click on its title reports


@dataclass
class Box:
    title: str
    name: str = ""
    role: Role = Role.PLAIN
    form: Form = Form.OP
    details: list[Detail] = field(default_factory=list)
    values: list[str] = field(default_factory=list)  # written below it; arrows start at them
    frames: tuple[Frame, ...] = ()  # outermost first
    node: int | None = None  # the id of the graph node
    tooltip: str = ""
    heat: int = 0  # from 0 to 3: how much of a module the steps have changed, or its time
    more_above: bool = False  # it has inputs or readers outside the picture
    more_below: bool = False

    def mark_changed(self, by: str) -> None:
        self.role = Role.CHANGED if self.role is Role.PLAIN else self.role
        self.details.append(Detail(by, marked=True))

    def shade_by_time(self, share: float) -> None:
        self.heat = sum(share >= least for least in _HEAT_FROM_TIME)
        self.role = Role.PLAIN if self.role is Role.CHANGED else self.role
        if share >= _LEAST_TIME:
            self.details.append(Detail(f"{share:.1%} of the time"))


class Arrow(NamedTuple):
    source: str
    target: str
    value: int = 0  # which of the source's values
    operand: str = ""  # what the target calls it
    role: Role = Role.PLAIN


@dataclass
class Scene:
    """One pane. Boxes that have the same key in two scenes get the same place."""

    boxes: dict[str, Box] = field(default_factory=dict)
    arrows: list[Arrow] = field(default_factory=list)

    def rekeyed(self, keys: dict[str, str]) -> Scene:
        return Scene(
            {keys.get(key, key): box for key, box in self.boxes.items()},
            [
                a._replace(source=keys.get(a.source, a.source), target=keys.get(a.target, a.target))
                for a in self.arrows
            ],
        )


def depths(keys: Iterable[str], arrows: Iterable[Arrow]) -> dict[str, int]:
    """The longest way down to each of `keys`, over the arrows that run among them."""
    sources: dict[str, list[str]] = {key: [] for key in keys}
    for arrow in arrows:
        if arrow.source in sources and arrow.target in sources:
            sources[arrow.target].append(arrow.source)
    found = dict.fromkeys(sources, 0)
    try:
        for key in TopologicalSorter(sources).static_order():
            found[key] = max((found[source] + 1 for source in sources[key]), default=0)
    except CycleError:  # before and after may run in opposite directions
        pass
    return found
