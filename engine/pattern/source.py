"""A line of a rule's code."""

import linecache
from typing import NamedTuple


class Source(NamedTuple):
    file: str
    line: int

    @property
    def code(self) -> str:
        return linecache.getline(self.file, self.line).strip()
