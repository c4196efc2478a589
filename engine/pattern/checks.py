"""One thing that a pattern or a guard wanted, and whether it held."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from engine.errors import Remedy
from engine.model import Node
from engine.pattern.source import Source
from engine.pattern.tree import Part


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNKNOWN = "unknown"  # cannot be told, so the rule does not fire
    ERROR = "error"  # the rule raised, or built an invalid graph


class Check(NamedTuple):
    """One thing that was wanted. Its words are made on demand: most are never read."""

    status: Status
    describe: Callable[[], str]
    cause: str = ""  # what was wanted, without this place's values; near misses group by it
    part: Part | None = None  # of the pattern
    node: Node | None = None  # of the graph
    source: Source | None = None
    routine: bool = False  # bookkeeping, which tells a reader little about the rule
    remedy: Remedy = Remedy.NONE
    opset: int | None = None  # that the remedy converts to
    plain: Callable[[], str] | None = None  # its words in the model's names, not the pattern's

    @property
    def text(self) -> str:
        return self.describe()
