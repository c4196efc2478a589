"""How strictly a history is judged. Each step's allowance follows from this and from its nodes."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from engine.check.judging.verdict import Allowance, Outcome, Strictness
from engine.errors import BadInput
from engine.model import DType, Node, numpy_type
from engine.runtime import Fragment

# The relative L2 error that a step may have when it moves to this format.
FORMATS = {"16 bits": 0.005, "float16": 0.01, "bfloat16": 0.03, "8 bits": 0.15, "4 bits": 0.3}
REQUANTIZED = 0.02  # both sides are quantized, and may round to neighbouring levels
_BUILT_UP = 2  # the outputs may be off by this many times the steps' errors, added in quadrature
_MOST_BUILT_UP = 0.1
_QUANTIZED = re.compile(r"(?i)quantize|^QLinear|Integer|NBits|Bnb4|^Q(Gemm|Attention|Embed|MoE)")

APPROXIMATION = Allowance(Strictness.APPROXIMATE, math.inf)


@dataclass(frozen=True)
class Policy:
    """A run of rules is exact, and a comparison is lossy: it may move to coarser formats."""

    strictness: Strictness = Strictness.EXACT
    tolerance: float | None = None  # the user's, in place of the formats' own

    def __post_init__(self) -> None:
        if self.tolerance is not None and not 0 <= self.tolerance < math.inf:
            raise BadInput(
                "The tolerance is a relative error, such as 0.05. It cannot be negative."
            )

    def for_step(self, before: Fragment, after: Fragment) -> Allowance:
        if self.strictness is not Strictness.LOSSY:
            return Allowance()
        old, new = set(_formats(before)), set(_formats(after))
        coarser = max(new - old, key=FORMATS.__getitem__, default="")
        is_quantized = any(is_quantizing(node) for node in after.all_nodes)
        if not (coarser or is_quantized):
            return Allowance(Strictness.EXACT, self.tolerance or 0.0)
        usual = FORMATS.get(coarser, REQUANTIZED)
        tolerance = usual if self.tolerance is None else self.tolerance
        return Allowance(Strictness.LOSSY, tolerance, coarser)

    def for_outputs(self, steps: Sequence[Outcome]) -> Allowance:
        """The errors that the steps were allowed build up, as independent errors do."""
        if self.strictness is not Strictness.LOSSY:
            return Allowance()
        is_lossy = any(each.allowance.strictness is Strictness.LOSSY for each in steps)
        most = max((each.allowance.tolerance or 0.0 for each in steps), default=0.0)
        built_up = _BUILT_UP * math.hypot(*(s.error or 0 for s in steps if not s.differs))
        tolerance = most and max(most, min(built_up, _MOST_BUILT_UP))
        return Allowance(Strictness.LOSSY if is_lossy else Strictness.EXACT, tolerance)


def is_quantizing(node: Node) -> bool:
    return bool(_QUANTIZED.search(node.op_type))


def format_of(dtype: DType | None) -> str:
    """Of a float that is narrower than float32."""
    name = "" if dtype is None else dtype.name
    if name.startswith(("float8", "float4")):
        return f"{name[5]} bits"
    return name if name in FORMATS else ""


def _formats(side: Fragment) -> Iterator[str]:
    dtypes = {name: fact.dtype for name, fact in side.input_facts.items()}
    dtypes |= {name: tensor.array.dtype for name, tensor in side.constants.items()}
    for node in side.all_nodes:
        if node.kind == "Cast":
            dtypes[node.outputs[0]] = numpy_type(node.attrs["to"])
        elif node.op_type == "QuantizeLinear":
            stated = numpy_type(node.attrs.get("output_dtype") or 2)  # which is uint8
            dtypes[node.outputs[0]] = dtypes.get((*node.inputs, "")[2], stated)
            yield from _levels(dtypes[node.outputs[0]])
        elif node.op_type == "DequantizeLinear":
            yield from _levels(dtypes.get(node.inputs[0]))
        elif is_quantizing(node):
            yield "4 bits" if node.attrs.get("bits", 8) < 8 or "4" in node.op_type else "8 bits"
    yield from filter(None, map(format_of, dtypes.values()))


def _levels(dtype: DType | None) -> Iterator[str]:
    """A bias in 32 bits loses nothing."""
    dtype = np.dtype(np.uint8) if dtype is None else dtype
    if "int" in dtype.name and (bits := ml_dtypes.iinfo(dtype).bits) <= 16:
        yield f"{max(bits, 4)} bits"
