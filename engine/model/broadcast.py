"""Broadcasting of symbolic sizes."""

from __future__ import annotations

from typing import Any

from engine.model.dims import UNKNOWN, Size, derived, parts_of, same, spelling


def broadcast(a: Size, b: Size) -> Size:
    """The size of two axes broadcast together. N with M is neither, for either may be 1."""
    if same(a, b) or same(b, 1):
        return a
    if same(a, 1):
        return b
    if isinstance(a, int) and isinstance(b, int):
        raise ValueError(f"sizes {a} and {b} do not broadcast")
    if isinstance(a, int) or isinstance(b, int):
        return a if isinstance(a, int) else b
    sizes = {*parts_of(a, "either"), *parts_of(b, "either")}
    kept = [each for each in sizes if not any(_is_capped(each, other) for other in sizes)]
    return kept[0] if len(kept) == 1 else derived("either", *sorted(kept, key=spelling))


def broadcasts_into(small: Size, big: Size) -> Any:
    """Whether broadcasting with `small` leaves `big` as it is, in every run that does not fail."""
    if isinstance(small, int) and isinstance(big, int):
        return small in (1, big)
    return same(broadcast(small, big), big) or UNKNOWN


def _is_capped(size: Size, other: Size) -> bool:
    """Whether `size` is min(other, k) for some k > 1, and so is 1 only when `other` is."""
    parts = parts_of(size, "min")
    rest = [each for each in parts if not same(each, other)]
    return len(parts) == 2 and len(rest) == 1 and isinstance(rest[0], int) and rest[0] > 1
