"""onnxstep's packages have plain names, which a user's own rules.py or engine.py can hide."""

import sys
from importlib.util import find_spec
from pathlib import Path

_HOME = Path(__file__).resolve().parents[1]


def refuse_if_hidden(package: str) -> None:
    """Raises an ImportError that names the file, or the folder, which Python finds instead."""
    spec = sys.modules[package].__spec__ if package in sys.modules else find_spec(package)
    places = [spec.origin] if spec and spec.origin else spec and spec.submodule_search_locations
    for place in places or ():
        if Path(place).resolve() != _HOME / package / "__init__.py":
            problem = f'{place} hides the package "{package}", which onnxstep needs.'
            raise ImportError(f"{problem} Rename it, as to my_{package}.", name=package, path=place)


refuse_if_hidden("engine")
refuse_if_hidden("rules")
