"""What the solver's worker is asked about one instance, and what it answers."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import onnx

from engine.model import Array


class Question(NamedTuple):
    before: onnx.ModelProto
    after: onnx.ModelProto
    inputs: dict[str, Array]  # an example of each
    pinned: set[str]  # those that keep the example's numbers; all other elements are symbols


class Outcome(Enum):
    EQUAL = auto()
    MAY_DIFFER = auto()  # until onnxruntime confirms a candidate
    NO_MEANING = auto()
    OUT_OF_TIME = auto()
    FAILED = auto()
    NOTHING_TO_PROVE = auto()  # there is no symbol, or no element in the results


class Answer(NamedTuple):
    outcome: Outcome
    candidates: Sequence[dict[str, Array]] = ()
    lacking: str = ""  # what has no meaning, or how the solver failed
    is_rounded: bool = False  # equal only if the rule's new constants stand for unrounded numbers
    kept_inputs: bool = False  # some were shapes or indices, and kept their numbers


class NoMeaning(Exception):
    """The table does not say what this computes."""
