"""Edge values for a step's operands. Real activations rarely hold a half, or an all-zero row."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np

from engine.check.case import Case, CaseKind
from engine.check.cases import edge_values as edges
from engine.check.cases.bounds import Bounds
from engine.check.cases.edge_values import Numbers
from engine.check.cases.operands import Operands
from engine.check.cases.sides import data_inputs
from engine.model import ELEMENTWISE, Array, DType, is_float

_FEW_ELEMENTS = 2**10  # of operands; beyond, several kinds of numbers share one probe
_FEW_WEIGHTS = 2**16
_MOST_ROUNDS = 24
_CORNER = 8
_ALIKE_EVERYWHERE = ELEMENTWISE | {"Conv", "ConvTranspose", "BatchNormalization"}
_PERIOD = 4099  # a prime, so that no two rows of a tensor start alike
_RNG = np.random.default_rng(0)
_DRAWS = _RNG.integers(0, 2**30, _PERIOD)
_DISTINCT = tuple((_RNG.standard_normal(61) * 30).tolist())
_OWN, _OWN_LARGE = "the step's own numbers", "the step's own large numbers"
_WHOLE_RANGE, _EQUAL = "the type's whole range", "equal operands"
_SMALL = ("ties", "halves", "both signs", "negatives", "fractions")
_NOT_FINITE = ["infinities", "NaN"]
_SELECTING = {"Where", "Attention"}


class Slot(NamedTuple):
    """What may stand in the place of one operand."""

    dtype: DType
    bounds: Bounds
    is_divisor: bool
    may_overflow: bool


def value_probes(
    operands: Operands, slots: Mapping[str, Slot], real: Mapping[str, Any], nearby: Numbers = ()
) -> list[Case]:
    """Cases like `real`, with other numbers in the slots. `nearby` count as the step's own."""
    if not slots:
        return []
    kinds = _kinds_of_numbers(operands, slots, nearby)
    weights = sum(tensor.array.size for tensor in operands.constants.values())
    if sum(real[name].size for name in slots) <= _FEW_ELEMENTS and weights <= _FEW_WEIGHTS:
        made = dict(_one_kind_each(kinds, slots, real))
    else:
        if operands.has_sums and all(is_float(slot.dtype) for slot in slots.values()):
            kinds = {k: v for k, v in kinds.items() if k not in (_WHOLE_RANGE, *_NOT_FINITE)}
        made = {label: _in_slabs(slots, real, group) for label, group in _grouped(kinds).items()}
    if operands.has_sums and any(node.kind in _SELECTING for node in operands.before.nodes):
        made |= _in_hidden_places(slots, real)
    return [
        Case(f"probe: {label}", {**real, **each}, CaseKind.PROBE) for label, each in made.items()
    ]


def _one_kind_each(
    kinds: Mapping[str, Numbers], slots: Mapping[str, Slot], real: Mapping[str, Any]
) -> Iterator[tuple[str, dict[str, Array]]]:
    """As many probes of a kind as it takes for each of its numbers to come up."""
    largest = max(*(real[name].size for name in slots), 1)
    for label, numbers in kinds.items():
        wanted = len(numbers) * (1 if len(slots) == 1 or label == _EQUAL else 2)
        for turn in range(min(-(-wanted // largest), _MOST_ROUNDS) if label != "zeros" else 1):
            arrays = {}
            for index, (name, slot) in enumerate(slots.items()):
                filled = _filled(numbers, slot, real[name].size, index * (label != _EQUAL), turn)
                arrays[name] = filled.reshape(real[name].shape)
            yield label + f" ({turn + 1})" * bool(turn), arrays


def _in_hidden_places(
    slots: Mapping[str, Slot], real: Mapping[str, Any]
) -> Iterator[tuple[str, dict[str, Array]]]:
    """Masks hide their last column, and an operand's last element is no finite number."""
    floats = [name for name, slot in slots.items() if is_float(slot.dtype) and real[name].size]
    masks = [name for name in slots if slots[name].dtype.kind in "biu" and real[name].ndim]
    for name, number, last in product(floats, (math.nan, math.inf), (0, 1)[: 1 + bool(masks)]):
        arrays = {each: np.full_like(real[each], 1 - last) for each in masks}
        for mask in arrays.values():
            mask[..., -1:] = last
        arrays[name] = real[name].copy()
        arrays[name].flat[-1] = number
        yield f"{number} in a hidden place of {name}" + " (2)" * last, arrays


def slots_of(operands: Operands, real: Mapping[str, Any]) -> dict[str, Slot]:
    """The inputs that a probe may change."""
    before, after = operands.before, operands.after
    if before.bodies or not data_inputs(after) <= data_inputs(before):
        return {}  # the other side reads values that would no longer go with the probe
    may_overflow = not operands.kinds <= edges.NEVER_OVERFLOW
    return {
        name: Slot(
            real[name].dtype,
            operands.bounds(name, real[name]),
            name in operands.divisors,
            may_overflow,
        )
        for name in before.inputs
        if operands.is_data(name, real[name])
    }


def distinct_values(slot: Slot, shape: tuple[int, ...], operand: int) -> Array:
    """Numbers that show where each element goes."""
    return _filled(_DISTINCT, slot, math.prod(shape), operand + 1, 0).reshape(shape)


def cropped(operands: Operands, real: Mapping[str, Any]) -> Mapping[str, Any]:
    """A convolution treats all parts of an image alike, so a corner of it will do for a probe."""
    windows = [node for node in operands.nodes if node.kind in ("Conv", "ConvTranspose")]
    if not windows or len(real) > 1 or not operands.kinds <= _ALIKE_EVERYWHERE:
        return real
    ((name, image),) = real.items()
    broadcast = (n for node in operands.nodes if node.kind in ELEMENTWISE for n in node.inputs)
    shapes = (operands.constants[n].array.shape for n in broadcast if n in operands.constants)
    if any(size > 1 for shape in shapes for size in shape[2 - image.ndim :]):
        return real
    for node in windows:
        kernel, strides = operands.constants.get(node.inputs[1]), node.attrs.get("strides", [1])
        span = max(kernel.array.shape[2:]) * max(node.attrs.get("dilations", [1])) if kernel else 99
        if span > _CORNER or any(_CORNER % stride for stride in strides):
            return real
    return {name: image[:, :, *(slice(_CORNER + size % _CORNER) for size in image.shape[2:])]}


def _kinds_of_numbers(
    operands: Operands, slots: Mapping[str, Slot], nearby: Numbers
) -> dict[str, Numbers]:
    if operands.kinds <= edges.MOVING:
        return {"distinct values": _DISTINCT}
    kinds = {label: edges.ORDINARY[label] for label in ("zeros", *_SMALL)}
    small, large = _near(tuple(dict.fromkeys([*operands.own_numbers(), *nearby])))
    kinds |= {_OWN: small, _EQUAL: edges.ORDINARY["fractions"] if len(slots) > 1 else ()}
    kinds |= {"tiny values": edges.TINY, "large values": edges.LARGE, _OWN_LARGE: large}
    if operands.has_sums:
        kinds["large values of one sign"] = edges.LARGE_SUMS
    integers = {slot.dtype for slot in slots.values() if slot.dtype.kind in "iu"}
    ends = (n for dtype in sorted(integers, key=str) for n in edges.integer_ends(dtype))
    kinds[_WHOLE_RANGE] = (*ends, *edges.HUGE_AND_TINY)
    if operands.kinds <= edges.KEEP_NAN and any(is_float(s.dtype) for s in slots.values()):
        kinds |= {"infinities": edges.INFINITIES, "NaN": edges.NOT_NUMBERS}
    return {label: numbers for label, numbers in kinds.items() if numbers}


@lru_cache(maxsize=256)
def _near(own: Numbers) -> tuple[Numbers, Numbers]:
    """The numbers at which a step with these constants may turn: the ordinary, and the large."""
    pairs = list(permutations(own[:3], 2))
    numbers = [*own, *(n * f for n in own for f in (1 + 2e-7, 1 - 2e-7, 1.001, 0.999, 0.5, 1.5))]
    numbers += [*edges.around(own), *(a - b for a, b in pairs), *(a / b for a, b in pairs if b)]
    distinct = dict.fromkeys(n for n in numbers if abs(n) < math.inf)
    small = tuple(n for n in distinct if abs(n) <= edges.ORDINARY_SIZES[1])
    return small, tuple(n for n in distinct if abs(n) > edges.ORDINARY_SIZES[1])


def _grouped(kinds: Mapping[str, Numbers]) -> dict[str, list[Numbers]]:
    """The kinds of numbers that can share a tensor without hiding each other's errors."""
    groups = {
        "distinct values": ["distinct values"],
        "zeros": ["zeros"],
        "small values": [*_SMALL, _OWN, "tiny values"],
        "large values": ["large values", _OWN_LARGE, _WHOLE_RANGE],
        "infinities and NaN": _NOT_FINITE,
    }
    found = {label: [kinds[k] for k in group if k in kinds] for label, group in groups.items()}
    return {label: group for label, group in found.items() if group}


def _in_slabs(
    slots: Mapping[str, Slot], real: Mapping[str, Any], group: Sequence[Numbers]
) -> dict[str, Array]:
    """Each kind of numbers gets a stretch of each operand, and so whole rows."""
    arrays = {}
    for index, (name, slot) in enumerate(slots.items()):
        size, count = real[name].size, len(group)
        slabs = [
            _filled(numbers, slot, (size + turn) // count, index, 0)
            for turn, numbers in enumerate(group)
        ]
        arrays[name] = np.concatenate(slabs).reshape(real[name].shape)
    return arrays


def _filled(numbers: Numbers, slot: Slot, size: int, operand: int, turn: int) -> Array:
    period = _period(numbers, slot, min(size, _PERIOD), operand, turn)
    return period if size <= _PERIOD else np.tile(period, size // _PERIOD + 1)[:size]


@lru_cache(maxsize=1024)
def _period(numbers: Numbers, slot: Slot, size: int, operand: int, turn: int) -> Array:
    """The first operand starts with each of the numbers in turn. All else is drawn."""
    palette = _palette(numbers, slot)
    places = np.arange(turn * size, (turn + 1) * size)
    picks = _DRAWS[(places + 577 * operand) % _PERIOD]
    if operand == 0:
        picks = np.where(places < len(palette), places, picks)
    return np.asarray(palette[picks % len(palette)])


@lru_cache(maxsize=1024)
def _palette(numbers: Numbers, slot: Slot) -> Array:
    """The numbers as the slot takes them. One out of bounds is mirrored, or else cut."""
    low, high, whole = slot.bounds
    if is_float(slot.dtype) and slot.may_overflow:  # so that a product of a few still fits
        most = 2e4 if slot.dtype == np.float16 else 1e9
        sized = (math.copysign(min(abs(n), most), n) if math.isfinite(n) else n for n in numbers)
        numbers = [n for n in sized if not 0 < abs(n) < 1e-18] or [0]
    if whole:
        finite = (n for n in numbers if math.isfinite(n))
        numbers = [math.ceil(n) if n > 0 else math.floor(n) for n in finite]
    if slot.dtype.kind == "b":
        return edges.in_type(numbers if low < high else [low], slot.dtype)
    mirrored = (-n if not low <= n <= high and low <= -n <= high else n for n in numbers)
    palette = edges.in_type([min(max(n, low), high) for n in mirrored], slot.dtype)
    if slot.is_divisor and not is_float(slot.dtype):
        palette[palette == 0] = 1
    return palette
