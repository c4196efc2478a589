"""How much accuracy a step may lose by its number format, and why it lost more."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from engine.diff.changes import Change
from engine.diff.cones import with_bodies
from engine.diff.pairing import Pairing
from engine.model import Array, DType, Node, is_float

# The relative L2 error that a step may have when it moves to this format.
ALLOWED = {"float16": 0.01, "bfloat16": 0.03, "8 bits": 0.15, "4 bits": 0.3}
REQUANTIZED = 0.02  # both sides are quantized, and may round to neighbouring levels

_QUANTIZED = re.compile(r"(?i)quantize|^QLinear|Integer|NBits|Bnb4|^Q(Gemm|Attention|Embed|MoE)")
_HALF = np.finfo(np.float16)
_SAMPLE = 2**16
_OUTLIER = 8  # times the size that all but one number in a thousand stay under


def is_coarse(node: Node, dtypes: Iterable[DType | None]) -> bool:
    return bool(_formats(node, dtypes))


def _formats(node: Node, dtypes: Iterable[DType | None]) -> set[str]:
    names = {each.name for each in dtypes if each is not None}
    found = names & ALLOWED.keys()
    if _QUANTIZED.search(node.op_type) or any(name.startswith("float8") for name in names):
        four = node.attrs.get("bits", 8) < 8 or "4" in node.op_type or names & {"int4", "uint4"}
        found.add("4 bits" if four else "8 bits")
    return found


def narrowing(pairing: Pairing, change: Change) -> tuple[str, float]:
    """The coarser format that the change moves to, if any, and the error that this allows."""
    a, b = pairing.a, pairing.b
    old, new = set[str](), set[str]()
    for node in with_bodies(a, change.old.nodes):
        old |= _formats(node, (a.fact(name).dtype for name in (*node.inputs, *node.outputs)))
    for node in with_bodies(b, change.new.nodes):
        new |= _formats(node, map(pairing.dtype, (*node.inputs, *node.outputs)))
    new |= {t.name for _, n in change.roots if (t := pairing.dtype(n)) is not None} & ALLOWED.keys()
    if coarser := new - old:
        name = max(coarser, key=ALLOWED.__getitem__)
        return name, ALLOWED[name]
    return "", REQUANTIZED if any("bits" in each for each in new) else 0.0


def causes(
    number_format: str,
    weights: Mapping[str, Array],
    operands: Mapping[str, Any],
    results: Mapping[str, Any],
) -> list[str]:
    """What in A's numbers this format cannot hold."""
    groups = (("the weight", weights), ("the operand", operands), ("the result", results))
    floats = [
        (role, name, np.abs(value.astype(np.float32, copy=False)).reshape(-1))
        for role, values in groups
        for name, value in values.items()
        if isinstance(value, np.ndarray) and is_float(value.dtype) and value.size
    ]
    look = {"float16": _out_of_range, "8 bits": _outliers, "4 bits": _outliers}.get(number_format)
    return [text for role, name, sizes in floats if look for text in look(role, name, sizes)]


def _out_of_range(role: str, name: str, sizes: Array) -> Iterator[str]:
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if not sizes.size:
        return
    if (most := sizes.max()) > _HALF.max:
        yield f'overflow: {role} "{name}" reaches {most:.3g}, and float16 ends at 65504'
    elif (typical := np.median(sizes)) < _HALF.smallest_normal:
        limit = "float16 loses digits under 6.1e-05 and has none under 6e-08"
        yield f'underflow: {role} "{name}" is about {typical:.3g}; {limit}'


def _outliers(role: str, name: str, sizes: Array) -> Iterator[str]:
    if sizes.size < 16 or role == "the result":
        return
    sizes = (
        np.append(sizes[:: sizes.size // _SAMPLE | 1], sizes.max())
        if sizes.size > _SAMPLE
        else sizes
    )
    rank = sizes.size - 1 - max(1, sizes.size // 1000)
    most, usual = sizes.max(), np.partition(sizes, rank)[rank]
    if most > _OUTLIER * usual > 0:
        yield (
            f'outlier {role.removeprefix("the ")}: "{name}" reaches {most:.3g}, while nearly all '
            f"of it is under {usual:.3g}, so few levels are left for the rest"
        )
