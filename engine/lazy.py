"""Public names that are imported when they are first used.

So a command can start its worker, on another core, before it imports numpy and onnx itself.
"""

from collections.abc import Callable, Mapping
from importlib import import_module


def imported_on_use(
    package: str, homes: Mapping[str, list[str]]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`. `homes` lists the names that each module gives."""
    home_of = {name: home for home, names in homes.items() for name in names}

    def find(name: str) -> object:
        if name in home_of:
            return getattr(import_module(home_of[name]), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: sorted({*vars(import_module(package)), *home_of})
