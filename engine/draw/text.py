"""Measure and shorten text. The browser sets it, so the server's fonts are of no use here."""

from __future__ import annotations

import unicodedata
from functools import lru_cache

# Widths in Helvetica, Arial and Liberation Sans, as fractions of the font size, rounded up.
_WIDTHS = {
    letter: fraction
    for fraction, letters in {
        0.23: "ijl'",
        0.28: " !,./:;I[\\]ft|",
        0.34: '()-`r{}"',
        0.39: "*",
        0.50: "cksvxyzJ^",
        0.56: "0123456789#$?L_abdeghnopqu",
        0.61: "+<=>~FTZ×−",
        0.67: "&ABEKPSVXY",
        0.73: "CDHNRUw",
        0.84: "GOQMm",
        1.02: "%@W…",
    }.items()
    for letter in letters
}
BOLD = 1.1  # how much wider bold text is
_MOST_LETTERS = 300


def legible(text: str) -> str:
    """`text` with control characters written as escapes, and of a bounded length."""
    if len(text) > _MOST_LETTERS:
        text = f"{text[: _MOST_LETTERS // 2]}…{text[-_MOST_LETTERS // 2 :]}"
    return text if text.isprintable() else "".join(map(_escaped, text))


@lru_cache(maxsize=8192)
def width(text: str, size: float) -> float:
    return size * sum(_WIDTHS.get(letter) or _rare_width(letter) for letter in text)


def shortened(text: str, size: float, room: float, keep_end: bool = False) -> str:
    """As much of `text` as fits. Exporters' names are paths, which differ at their end."""
    text = legible(text)
    if width(text, size) <= room:
        return text
    room -= width("…", size)
    count = 0
    for letter in reversed(text) if keep_end else text:
        room -= width(letter, size)
        if room < 0:
            break
        count += 1
    return "…" + text[len(text) - count :] if keep_end else text[:count] + "…"


def _escaped(letter: str) -> str:
    return letter if letter.isprintable() else ascii(letter)[1:-1]


def _rare_width(letter: str) -> float:
    return 1.1 if unicodedata.east_asian_width(letter) in "WF" else 0.7
