"""Typed access to parsed JSON. A mistake is reported with the path of the field."""

from __future__ import annotations

from typing import Any

from engine.errors import brief

_REQUIRED: Any = object()
_KINDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class Damaged(Exception):
    """The message completes "The trace is damaged: "."""


class Fields:
    """One JSON object. Keys that nobody asks for are ignored, so later releases can add some."""

    def __init__(self, values: dict[str, Any], path: str = "") -> None:
        self.values, self.path = values, path

    def get(self, key: str, kind: type, default: Any = _REQUIRED) -> Any:
        if self.values.get(key) is not None:
            return _checked(self.values[key], kind, self.name(key))
        if default is _REQUIRED:
            raise Damaged(f"{self.name(key)} is missing")
        return default

    def items(self, key: str, kind: type, default: Any = _REQUIRED) -> tuple[Any, ...]:
        numbered = enumerate(self.get(key, list, default))
        return tuple(_checked(item, kind, f"{self.name(key)}[{i}]") for i, item in numbered)

    def inner(self, key: str, default: Any = _REQUIRED) -> Fields:
        return Fields(self.get(key, dict, default), self.name(key))

    def inner_list(self, key: str, default: Any = _REQUIRED) -> list[Fields]:
        numbered = enumerate(self.items(key, dict, default))
        return [Fields(item, f"{self.name(key)}[{i}]") for i, item in numbered]

    def name(self, key: str) -> str:
        return brief(f"{self.path}.{key}" if self.path else key, 100)


def _checked(value: Any, kind: type, name: str) -> Any:
    if type(value) is not kind and (kind, type(value)) != (float, int):
        raise Damaged(f"{name} should be {_KINDS[kind]}")
    if type(value) is int and abs(value) >= 2**64:
        raise Damaged(f"{name} is out of range")
    return value
