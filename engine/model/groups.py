"""A table of small collections that is cheap to fork."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Key = TypeVar("Key")
Group = TypeVar("Group", bound=list[Any] | dict[Any, Any])


class Groups(dict[Key, Group], Generic[Key, Group]):
    """A fork shares every group with its source, until one of the two edits that group."""

    def __init__(self, make: Callable[..., Group]) -> None:
        self._make = make
        self._own: set[Key] = set()

    def fork(self) -> Groups[Key, Group]:
        fork: Groups[Key, Group] = Groups(self._make)
        fork.update(self)
        self._own = set()
        return fork

    def edit(self, key: Key) -> Group:
        """The group of `key`, which may be changed. It is empty if there was none."""
        if key not in self._own:
            self._own.add(key)
            self[key] = self._make(self.get(key, ()))
        return self[key]

    def drop(self, key: Key) -> None:
        del self[key]
        self._own.discard(key)
