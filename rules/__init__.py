"""The rule catalogue. `select` is its public name."""

from typing import TYPE_CHECKING

from engine.lazy import imported_on_use

if TYPE_CHECKING:
    from rules.catalogue import select
else:
    __getattr__, __dir__ = imported_on_use(__name__, {"rules.catalogue": ["select"]})

__all__ = ["select"]
