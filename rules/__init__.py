"""The rule catalogue. `select` is its public name."""

from rules.catalogue import select

__all__ = ["select"]
