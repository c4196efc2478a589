"""Guess inputs on which a model might run, the likeliest first."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from engine.check.case import Case
from engine.check.inputs import decoders
from engine.check.inputs.advice import advice
from engine.check.inputs.containers import WORDS, random_container
from engine.check.inputs.dim_relations import Relations
from engine.check.inputs.files import require_room
from engine.check.inputs.settings import InputSettings, fitted, fixed_dims
from engine.check.inputs.uses import branch_choices, is_integer, readers_of, table_rows
from engine.errors import BadInput
from engine.model import Array, DType, Graph, dim_name, is_float
from engine.runtime import Failure

_LONG_SIZES = (32, 64, 128, 224, 256, 288, 320, 384, 416, 512, 576, 640, 1024, 3000, 4096, 16000)
_MOST_GUESSED_ELEMENTS = 2**23
_MOST_SETS = 4


class Guesser:
    """The input sets of a model: those that the user gave, with guesses for all that they lack."""

    def __init__(
        self, graph: Graph, settings: InputSettings, relations: Relations | None = None
    ) -> None:
        self._graph, self._ranges = graph.fork(), settings.ranges
        self.relations = relations or Relations(graph)
        given, self.notes = fitted(graph, settings)
        families = [_Family(graph, each, self.relations) for each in given]
        self._sets = [(each, number) for each in families for number in range(each.set_count)]
        self.set_count = len(self._sets)

    def guesses(self, number: int, amplified: bool = False) -> Iterator[Case]:
        """Candidates for input set `number`. `amplified` makes guessed floats 30 times as large."""
        family, own_number = self._sets[number]
        for guess in family.guesses(own_number, amplified):
            yield replace(guess, label=", ".join(filter(None, [f"set {number + 1}", guess.label])))

    def at(self, dims: Mapping[str, int]) -> Guesser:
        """A guesser that has been given these sizes, and no shape or array."""
        return Guesser(self._graph, InputSettings(dims, {}, self._ranges), self.relations)

    def advice(self, tried: Case, failure: Failure, runs: Callable[[Case], bool]) -> str:
        """What to change, now that the model has refused `tried`."""
        return advice(
            self._graph, self.relations, tried.dims, failure, partial(self._running, runs)
        )

    def _running(self, runs: Callable[[Case], bool], dims: Mapping[str, int]) -> Case | None:
        with contextlib.suppress(BadInput):
            return next(
                filter(runs, islice(self.at(dims).guesses(0), _MOST_SETS if dims else None)), None
            )
        return None


class _Family:
    """The sets that complete one set of given arrays, or none.

    Set 0 gives distinct dims unequal sizes; set 1 uses size 1; more cover the If branches.
    A decoder gets a set for each of its phases instead.
    """

    def __init__(self, graph: Graph, settings: InputSettings, relations: Relations) -> None:
        self.relations, self.cache = relations, relations.cache
        self.settings, self.defaults = settings, graph.main.defaults
        self.fixed = fixed_dims(graph, settings)
        self.facts = {name: graph.fact(name) for name in graph.main.inputs}
        self.types = {info.name: info.type for info in graph.main.header.input}
        readers = {name: list(readers_of(graph, name)) for name in self.facts}
        self.rows = {name: table_rows(graph, each) for name, each in readers.items()}
        self.choices = {
            name: choices
            for name, fact in self.facts.items()
            if name not in (*settings.arrays, *settings.ranges)
            and (choices := branch_choices(graph, fact, readers[name]))
        }
        least = len(decoders.PHASES) if self.cache else 2
        self.set_count = min(_MOST_SETS, max(least, math.prod(map(len, self.choices.values()))))
        left = self.facts.keys() - settings.arrays.keys()
        if not left or (settings.arrays and left <= self.defaults.keys() - settings.ranges.keys()):
            self.set_count = 1
        self.roles: dict[str, str] = {}
        for fact in self.facts.values():
            for axis, size in enumerate(shape := fact.shape or ()):
                if not isinstance(size, int) and dim_name(size) not in self.fixed:
                    spatial = len(shape) > 3 and axis > 0
                    last = axis == len(shape) - 1 and axis > 0
                    role = "spatial" if spatial else "length" if last else "batch"
                    self.roles.setdefault(dim_name(size), role)

    def guesses(self, number: int, amplified: bool) -> Iterator[Case]:
        """Sizes that make the inputs huge are passed over, unless the model leaves no choice."""
        least = self._elements(dict.fromkeys(self.roles, 1))
        require_room(sum(count * self._dtype(name).itemsize for name, count in least.items()))
        most, tried = max(_MOST_GUESSED_ELEMENTS, sum(least.values())), []
        for sizes in self._related_sizes(number):
            if sizes not in tried and sum(self._elements(sizes).values()) <= most:
                tried.append(sizes)
                yield self._input_set(number, sizes, amplified, plain=False)
                if len(tried) <= 4 and any(map(is_integer, self.facts.values())):
                    yield self._input_set(number, sizes, amplified, plain=True)

    def _elements(self, sizes: dict[str, int]) -> dict[str, int]:
        return {name: math.prod(self._shape(name, sizes)) for name in self.facts}

    def _related_sizes(self, number: int) -> Iterator[dict[str, int]]:
        """The last ones ignore the relations, in case those are mistaken."""
        wishes = list(self._sizes(number))
        if self.cache:
            wishes[:1] = self.cache.phases(number, self.roles)
        for wished in wishes:
            fitting = self.relations.nearest(wished, self.fixed)
            yield {name: fitting[name] for name in self.roles}
        yield from self._sizes(number)

    def _sizes(self, number: int) -> Iterator[dict[str, int]]:
        def sized(batch: int, length: int, spatial: int, step: int) -> dict[str, int]:
            sizes, following = {}, {"batch": batch, "length": length, "spatial": spatial}
            for name, role in self.roles.items():
                sizes[name] = following[role]
                following[role] += step * (32 if role == "spatial" else 1)
            return sizes

        batch = (2, 1, 3, 2)[number]
        if number == 1:
            yield sized(1, 1, 32, 0)
        else:
            yield sized(batch, 7, 32, 1)
        for each in dict.fromkeys([batch, 1]):
            yield sized(each, 5, 64, 0)
            yield from (sized(each, size, size, 0) for size in _LONG_SIZES)
        yield from (sized(size, size, size, 0) for size in (1, 2, 3, 4, 8, 32, 256))

    def _dtype(self, name: str) -> DType:
        dtype = self.facts[name].dtype
        return np.dtype(np.float32) if dtype is None else dtype

    def _shape(self, name: str, sizes: dict[str, int]) -> tuple[int, ...]:
        if name in (given := self.settings.given_shapes()):
            return given[name]
        declared, known = self.facts[name].shape, sizes | self.fixed
        if declared is None:
            return (2, 3)
        return tuple(size if isinstance(size, int) else known[dim_name(size)] for size in declared)

    def _input_set(self, number: int, sizes: dict[str, int], amplified: bool, plain: bool) -> Case:
        rng = np.random.default_rng([self.settings.seed, number])
        values: dict[str, Any] = {}
        said = [f"{name}={size}" for name, size in (self.fixed | sizes).items()]
        turn = number
        for name, fact in self.facts.items():
            shape = self._shape(name, sizes)
            if name in self.settings.arrays:
                values[name] = self.settings.arrays[name]
            elif name in self.defaults and name not in self.settings.ranges:
                values[name] = _override(self.defaults[name].array, number)
            elif choices := self.choices.get(name):
                # Counting up through the choices, but so that sets 0 and 1 differ in all of them.
                choice = choices[turn % len(choices)]
                turn = turn // len(choices) + turn % len(choices)
                values[name] = np.full(shape, choice, fact.dtype)
                said.append(f"{name}={choice}")
            elif fact.container:
                values[name] = random_container(self.types[name], self.fixed | sizes, rng)
            else:
                values[name] = self._repeated(name, shape, rng, amplified, plain, sizes)
        if self.cache:
            guessed = values.keys() - {*self.settings.arrays, *self.settings.ranges, *self.defaults}
            values |= self.cache.masks_and_positions(values, guessed, self.fixed | sizes, self.rows)
            said.insert(0, self.cache.phase_at(self.fixed | sizes))
        return Case(", ".join(said), values, dims=self.fixed | sizes)

    def _repeated(self, name: str, shape: tuple[int, ...], *how: Any) -> Array:
        """Random numbers are drawn in 64 bits, so a huge input repeats a stretch of them."""
        if math.prod(shape) <= _MOST_GUESSED_ELEMENTS:
            return self._random(name, shape, *how)
        return np.resize(self._random(name, (_MOST_GUESSED_ELEMENTS - 1,), *how), shape)

    def _random(
        self,
        name: str,
        shape: tuple[int, ...],
        rng: np.random.Generator,
        amplified: bool,
        plain: bool,
        sizes: dict[str, int],
    ) -> Array:
        dtype = self._dtype(name)
        given = self.settings.ranges.get(name)
        if dtype.kind == "O":
            return rng.choice(WORDS, (*shape, 1))[..., 0]
        if is_integer(self.facts[name]) or dtype.kind == "b":
            low, high = given or self._integer_range(name, plain, sizes)
            values: Array = rng.integers(int(low), int(high), shape, endpoint=True)
            if "mask" in name.lower() and not given and len(shape) > 1 and shape[0] > 1 < shape[-1]:
                values[-1, ..., -1] = 0  # as padding does
        elif given:
            values = rng.uniform(*given, shape)
        elif len(shape) <= 1 and math.prod(shape) <= 3 and self._is_knob(name):
            values = rng.uniform(0.8, 1.2, shape)
        else:
            values = rng.standard_normal(shape) * (30 if amplified else 1)
        return np.asarray(values).astype(dtype)

    def _is_knob(self, name: str) -> bool:
        """A few floats beside the real input, such as a speed or a temperature."""
        shape = self.facts[name].shape
        return len(self.facts) > 1 and shape is not None and shape.is_static

    def _integer_range(self, name: str, plain: bool, sizes: dict[str, int]) -> tuple[int, int]:
        dtype, lower = self.facts[name].dtype, name.lower()
        known = self.fixed | sizes
        lengths = [size for dim, size in known.items() if self.roles.get(dim) != "batch"]
        if plain or "mask" in lower:
            return (1, 1) if "mask" in lower or self.rows[name] is None else (0, 0)
        if rows := self.rows[name]:
            return 0, rows - 1
        if "len" in lower and lengths:
            return max(lengths), max(lengths)
        if dtype is not None and dtype.itemsize == 1:
            return (0, 1) if dtype.kind == "b" else (0, 255) if dtype.kind == "u" else (-127, 127)
        return 1, 9


def _override(default: Array, number: int) -> Array:
    """A caller may replace a default, so one set does."""
    if number == 1 and is_float(default.dtype) and default.size <= 4096:
        return np.asarray(default * 1.25 + (default == 0) * 0.25).astype(default.dtype)
    return default
