"""The values that the parts of a pattern stand for: inputs, constants, and results of ops."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np

from engine.counterexample import values
from engine.counterexample.choices import Choices
from engine.counterexample.instance import Hints, Misfit
from engine.counterexample.sketch import Made, Sketch
from engine.equation import DTYPES
from engine.model import Array, DType
from engine.pattern import Part, Pattern, tree

T = TypeVar("T")

_OPSETS = (18, 18, 21, 13, 23, 20, 17, 11, 14, 10, 9, 7)
_TYPES = ("float32",) * 6 + ("int64", "int32", "float64", "float16", "bool")
_RARE_TYPES = ("uint8", "int8", "int16", "uint16", "uint32", "uint64")
_MOST_BRANCHES = 16
_HIGHEST_FULL_RANK = 6
_SIZES = (1, 2, 3, 2, 3, 4, 5, 6)


class Wish(NamedTuple):
    shape: tuple[int, ...]
    dtype: DType
    values: Array | None = None  # for an operand that must hold these, such as a shape


class ValueMaker(ABC):
    def __init__(self, pattern: Pattern, choices: Choices, hints: Hints) -> None:
        self.pattern, self.choices, self.hints = pattern, choices, hints
        newer = (hints.opset,) * 6 if hints.opset > max(_OPSETS) else ()
        self.sketch = Sketch(choices.pick("opset", (*_OPSETS, *newer)), hints.most_elements)
        self.names: dict[Any, Any] = {}  # what each name, and each op of the pattern, stands for
        self.earlier: dict[str, Any] = {}  # the last value of each setting
        self._numbers = {part: number for number, part in enumerate(pattern.parts())}
        self._copy = ""

    def pick(self, label: str, options: Sequence[T]) -> T:
        """Copies of a branch mostly choose alike, since rules tend to want them alike."""
        if not options:
            raise Misfit
        own = self._copy and self.choices.rarely(f"{label}{self._copy} differs", 8)
        return self.choices.pick(label + self._copy if own else label, options)

    def label(self, part: Part) -> str:
        return str(self._numbers[part])

    def size(self, label: str) -> int:
        sizes = (*_SIZES, *_SIZES, *self.hints.short_sizes[:8])
        return self.pick("every size" if self.pick("sizes", (0, 0, 0, 1)) else label, sizes)

    def shape(self, label: str, ranks: Sequence[int] = ()) -> tuple[int, ...]:
        named = self.hints.ranks[:4]
        rank = self.pick(f"{label} rank", ranks or (0, 1, 2, 2, 2, 3, 3, 4, 4, *named))
        sizes = [self.size(f"{label} size {axis}") for axis in range(-rank, 0)]
        long = self.hints.long_sizes
        is_long = bool(long and rank) and self.choices.rarely(f"{label} is long", 4)
        if is_long or rank > _HIGHEST_FULL_RANK:  # few axes may then be over 1
            full = {self.pick(f"{label} full axis {turn}", range(rank)) for turn in range(2)}
            sizes = [min(size, 2) if axis in full else 1 for axis, size in enumerate(sizes)]
        if is_long:
            sizes[self.pick(f"{label} long axis", range(rank))] = self.pick("long size", long)
        return tuple(sizes)

    def dtype(self, label: str, more: Sequence[str] = ()) -> DType:
        name = self.pick(f"{label} type", (*_TYPES, *more, *self.hints.dtypes * 2, ""))
        return DTYPES[name or self.pick(f"{label} rare type", _RARE_TYPES)]

    def number(self, label: str) -> float:
        return self.pick(f"{label} number", (*values.EDGE_NUMBERS, *self.hints.nearby[:40]))

    def results(self, part: Part, wish: Wish) -> list[Made]:
        if isinstance(part, tree.Outputs):
            assert isinstance(part.inner, tree.Op)
            return self._op(part.inner, wish)
        if not isinstance(part, tree.Many):
            return [self.value(part, wish)]
        if part.least > _MOST_BRANCHES:
            raise Misfit
        results = []
        for index in range(part.least + self.pick("more branches", (0, 0, 1))):
            with self.copy(part, index, keep=[part.share]):
                results.append(self.value(part.inner, wish))
        return results

    @contextmanager
    def copy(self, part: Part, index: int, keep: Sequence[str]) -> Iterator[None]:
        """Build `part` once more. Of its names, only `keep` will stand for the same next time."""
        names, copy = dict(self.names), self._copy
        self._copy += f" copy {index}" if index else ""
        try:
            yield
        finally:
            self.names = names | {name: self.names[name] for name in keep if name in self.names}
            self._copy = copy

    def value(self, part: Part, wish: Wish, place: str = "") -> Made:
        name = getattr(part, "name", "")
        if name in self.names and not isinstance(part, tree.Full):
            return self.names[name]  # type: ignore[no-any-return]
        made = self._value(part, wish, self.label(part) + place)
        if name:
            self.names.setdefault(name, made)
            self.sketch.call(made, name)
        return made

    def _value(self, part: Part, wish: Wish, label: str) -> Made:
        match part:
            case tree.Either(options):
                return self.value(self.pick(f"{label} option", options), wish)
            case tree.Named(tree.Op() as op, _, output):
                outputs = self._op(op, wish)
                if output >= len(outputs):
                    raise Misfit
                return outputs[output]
            case tree.Wrapper(inner):
                return self.value(inner, wish)
            case tree.Op():
                outputs = self._op(part, wish)
                return self.pick(f"{label} output", outputs) if part.any_output else outputs[0]
            case tree.Full(name, number):
                if number is None:
                    number = self.names.setdefault(f"{name} fill", self._fill(label, wish))
                return self._filled(number, wish, label)
            case tree.Const():
                return self.sketch.constant(self._array(label, wish))
        pinned = wish.values is not None
        is_constant = self.pick(f"{label} constant", (0, 0, 0, 0, 0, 0, 0, 1)) != pinned
        array = self._array(label, wish) if pinned or is_constant else np.zeros(*wish[:2])
        return self.sketch.constant(array) if is_constant else self.sketch.input(array, pinned)

    def _fill(self, label: str, wish: Wish) -> float:
        if wish.values is not None and wish.values.size:
            return float(wish.values.flat[0])
        return float(values.drawn([self.number(label)], (), wish.dtype, ""))

    def _array(self, label: str, wish: Wish) -> Any:
        if wish.values is not None:
            return wish.values
        styles = ("small integers", "both signs", "fractions", "halves", "ties", "", "", "")
        style = self.pick(f"{label} style", styles)
        numbers = values.STYLES[style] if style else [self.number(label)]
        return values.drawn(numbers, wish.shape, wish.dtype, label + self._copy)

    def _filled(self, number: float, wish: Wish, label: str) -> Made:
        fill = np.array(number).astype(wish.dtype)
        spelling = self.pick(f"{label} spelling", ("",) * 8 + ("Expand", "ConstantOfShape"))
        if not spelling or wish.values is not None:
            return self.sketch.constant(np.full(wish.shape, fill))
        shape = np.array(wish.shape, np.int64)
        if spelling == "Expand":
            return self.sketch.node("Expand", [fill, shape], {})[0]
        return self.sketch.node("ConstantOfShape", [shape], {"value": fill.reshape(1)})[0]

    @abstractmethod
    def _op(self, part: tree.Op, wish: Wish) -> list[Made]:
        """The outputs of a node that fits `part`."""
