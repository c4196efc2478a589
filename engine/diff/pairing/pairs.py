"""Which value of B takes the place of which value of A."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from engine.diff.pairing.fingerprints import Recorded
from engine.diff.pairing.recording import Recording
from engine.model import DType, Graph, Node, Scope, Tensor, is_float


class Pairing:
    """A *cut* is a value of B that stands for one of A. Both graphs are cut into steps there.

    Entries are only ever added, so `rewind` can take back a guess.
    """

    def __init__(
        self, a: Graph, b: Graph, recording: Recording, unpaired: Collection[str] = ()
    ) -> None:
        self.a, self.b, self.recording, self.unpaired = a, b, recording, unpaired
        self.successor: dict[str, str] = {}  # A's value -> the value of B that takes its place
        self.source: dict[str, str] = {}  # B's value -> the value of A that it is, up to its type
        self.kept: dict[Node, Node] = {}  # B's node -> A's, if nothing about it has changed
        self.scopes: dict[Scope, Scope] = {b.main: a.main}  # B's -> A's
        self.outputs: dict[str, str] = {}  # of A's scopes -> of B's
        self.b_outputs: dict[str, str] = {}
        self.computed: dict[str, Recorded] = {}  # B's values that have no source
        self.dtypes: dict[str, DType] = {}  # of B's values, as seen in a run
        self.guessed: dict[str, str] = {}  # cuts at which the two values are not equal

    def mark(self) -> list[int]:
        return [len(table) for table in self._tables()]

    def rewind(self, mark: list[int]) -> None:
        for table, size in zip(self._tables(), mark, strict=True):
            while len(table) > size:
                table.popitem()

    def _tables(self) -> list[dict[Any, Any]]:
        return [
            *(self.successor, self.source, self.kept, self.scopes),
            *(self.outputs, self.b_outputs, self.guessed),
        ]

    def pair(self, ours: str, theirs: str) -> None:
        self.successor.setdefault(ours, theirs)
        if not self.constant(theirs):
            self.source.setdefault(theirs, ours)

    def expect_outputs(self, pairs: list[tuple[str, str]]) -> None:
        for ours, theirs in pairs:
            self.outputs.setdefault(ours, theirs)
            self.b_outputs.setdefault(theirs, ours)

    def is_cut(self, theirs: str) -> bool:
        return self.successor.get(self.source.get(theirs, "")) == theirs

    def may_pair(self, ours: str, theirs: str) -> bool:
        """An output keeps its name, so only B's matching output can take its place."""
        producer = self.a.producer(ours)
        if ours in self.successor or ours in self.unpaired or producer is None:
            return False
        if self.outputs.get(ours, theirs) != theirs:
            return False
        maker = self.b.producer(theirs)
        return maker is None or self.scopes.get(maker.scope) in producer.scope.lineage()

    def may_lead(self, ours: str, theirs: str) -> bool:
        """Whether `ours` may be the first value that `theirs` stands for."""
        return self.may_pair(ours, theirs) and self.b_outputs.get(theirs, ours) == ours

    def constant(self, theirs: str) -> Tensor | None:
        """An input with a default is a constant, if A has no such input."""
        default = None if theirs in self.source else self.b.main.defaults.get(theirs)
        return self.b.constant(theirs) or default

    def dtype(self, theirs: str) -> DType | None:
        return self.dtypes.get(theirs, self.b.fact(theirs).dtype)

    def value(self, theirs: str, scope: Scope) -> Recorded:
        """What B's readers of `theirs` are fed while `scope`, one of A's, runs."""
        if tensor := self.constant(theirs):
            return dict.fromkeys(self.recording.labels(scope), tensor.array)
        if theirs not in self.source:
            known = self.computed.get(theirs, {})
            return {n: known[n] for n in self.recording.labels(scope) if n in known}
        value, dtype = self.recording.value(self.source[theirs], scope), self.dtype(theirs)
        return {label: as_type(each, dtype) for label, each in value.items()}


def as_type(value: Any, dtype: DType | None) -> Any:
    if dtype is None or not isinstance(value, np.ndarray) or value.dtype == object:
        return value
    with np.errstate(all="ignore"):
        return value.astype(dtype, copy=False)


def are_floats(*dtypes: DType | None) -> bool:
    return all(each is not None and is_float(each) for each in dtypes)
