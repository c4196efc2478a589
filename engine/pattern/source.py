"""A line of a rule's code."""

import linecache
from typing import NamedTuple


class Source(NamedTuple):
    file: str
    line: int

    @property
    def code(self) -> str:
        return linecache.getline(self.file, self.line).strip()


class Line(Source):
    """A line of text that need not be in any file."""

    text: str

    @classmethod
    def of(cls, file: str, number: int, text: str) -> "Line":
        line = cls(file, number)
        line.text = text
        return line

    @property
    def code(self) -> str:
        return self.text
