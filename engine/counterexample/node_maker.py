"""One node of an instance. A recipe proposes operands and settings; the pattern overrules it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from onnx import TensorProto

from engine.counterexample.instance import Misfit
from engine.counterexample.sketch import Made
from engine.counterexample.value_maker import ValueMaker, Wish
from engine.model import DType, onnx_type, opsets
from engine.pattern import tree

T = TypeVar("T")

_FALLBACK_TYPES = [np.dtype(name) for name in ("float32", "int64", "bool", "uint8", "int8")]
# Attributes that need not fit any operand.
_FREE: dict[str, Sequence[Any]] = {
    "alpha": (0.5, 2.0, 1.0, -1.0, 1 / 6),
    "approximate": ("tanh", "none"),
    "beta": (0.5, 2.0, 1.0, 0.0),
    "count_include_pad": (1, 0),
    "direction": ("LEFT", "RIGHT"),
    "epsilon": (0.25, 1e-3),
    "exclusive": (1, 0),
    "fmod": (1, 0),
    "gamma": (2.0, 0.5),
    "keepdims": (0, 0, 1),
    "lambd": (1.0, 2.0),
    "largest": (0, 1),
    "noop_with_empty_axes": (0, 0, 0, 1),
    "p": (1, 2),
    "reverse": (1, 0),
    "select_last_index": (1, 0),
    "size": (3, 1),
    "upper": (0, 1),
}


class NodeMaker:
    """`wish` is what the node's reader would like it to give."""

    def __init__(self, builder: ValueMaker, part: tree.Op, kind: str, wish: Wish) -> None:
        self.builder, self.part, self.kind, self.wish = builder, part, kind, wish
        self.label = builder.label(part)
        self.schema = opsets.schema(kind, builder.sketch.opset)
        if self.schema is None and "." not in kind:
            raise Misfit
        self.inputs: dict[int, Made | None] = {}
        self.settings: dict[str, Any] = {}
        named = (
            p for p in builder.pattern.parts() if isinstance(p, tree.Named) and p.inner is part
        )
        self.outputs = max((each.output + 1 for each in named), default=1)
        self._types = {self.schema.source.outputs[0].type_str: wish.dtype} if self.schema else {}
        self._star = next((each for each in part.inputs if isinstance(each, tree.Star)), None)

    def pick(self, what: str, options: Sequence[T]) -> T:
        return self.builder.pick(f"{self.label} {what}", options)

    def size(self, what: str) -> int:
        return self.builder.size(f"{self.label} {what}")

    def shape(self, ranks: Sequence[int]) -> tuple[int, ...]:
        """The wished shape if it has one of these ranks, else a new one."""
        fits = len(self.wish.shape) in ranks
        return self.wish.shape if fits else self.builder.shape(self.label, ranks)

    def spelled(self, what: str, axis: int, rank: int) -> int:
        return axis - rank * self.pick(
            f"{what} from the end", (0, 0, self.builder.sketch.opset > 10)
        )

    def axis(self, rank: int, optional: bool = False, default: int = 0) -> int:
        """Set `axis`, and give it counted from the front."""
        wanted = self.spelled("axis", self.pick("axis", range(rank)), rank)
        axis = self.setting("axis", wanted, optional)
        return self.inside([default if axis is None else axis], rank)[0]

    def axes(self, rank: int, among: Sequence[int] | None = None) -> list[int]:
        """A proposal: at least one axis, in any order and spelling."""
        among = range(rank) if among is None else among
        first = self.pick("first axis", among[::-1])
        more = [a for a in among if a != first and self.pick(f"axis {a - rank} too", (0, 0, 0, 1))]
        return [self.spelled(f"axis {a - rank}", a, rank) for a in (*more, first)]

    def inside(self, axes: Any, rank: int) -> list[int]:
        axes = np.ravel(axes).tolist()
        if not all(isinstance(axis, int) and -rank <= axis < rank for axis in axes):
            raise Misfit
        return [axis % rank for axis in axes]

    def count(self) -> int:
        """How many operands an op gets that takes any number."""
        if self._star and isinstance(self._star.inner, tree.Outputs):
            outputs = self.builder.results(self._star.inner, self.wish)
            self.inputs.update(enumerate(outputs, len(self.part.inputs) - 1))
            return len(self.part.inputs) - 1 + len(outputs)
        return len(self.part.inputs) + (self.pick("operands", (1, 1, 0, 2)) if self._star else 0)

    def by_rigidity(self, count: int) -> list[int]:
        """The operands, first those whose shape is hardest to choose."""

        def freedom(index: int) -> tuple[bool, int, bool]:
            part = self._part(index)
            is_made = index in self.inputs or getattr(part, "name", "") in self.builder.names
            ops = sum(isinstance(each, tree.Op) for each in part.walk()) if part else 0
            return not is_made, -ops, not isinstance(part, tree.Wildcard)

        return sorted(range(count), key=freedom)

    def operand(
        self, index: int, shape: Sequence[int], dtype: DType | None = None, values: Any = None
    ) -> Made:
        if made := self.optional(index, shape, dtype, values, required=True):
            return made
        raise Misfit

    def optional(
        self,
        index: int,
        shape: Sequence[int],
        dtype: DType | None = None,
        values: Any = None,
        required: bool = False,
    ) -> Made | None:
        if index in self.inputs:
            return self.inputs[index]
        part = self._part(index)
        may_lack = isinstance(part, tree.Optional) or (self._star and part is self._star.inner)
        if part is None or (may_lack and not required and not self.pick(f"has {index}", (0, 1))):
            self.inputs[index] = None
            return None
        if (
            min(shape, default=0) < 0
            or np.prod(shape, dtype=float) > self.builder.hints.most_elements
        ):
            raise Misfit
        dtype = self._dtype(index, dtype)
        wish = Wish(tuple(shape), dtype, None if values is None else np.array(values, dtype))
        if self._star and part is self._star.inner:
            keep = [name for name in tree.names_in(part) if name not in self._star.lists]
            with self.builder.copy(part, index + 1 - len(self.part.inputs), keep):
                made = self.builder.value(part, wish)
        else:
            made = self.builder.value(part, wish)
        if self.schema and made.fact.dtype is not None:
            self._types[self.schema.input_type(index)] = made.dtype
        self.inputs[index] = made
        return made

    def stated(self, name: str) -> Any:
        """The value that the pattern, or an earlier use of the same name, gives a setting."""
        keyword = self.part.keywords.get(name)
        return keyword and self.builder.names.get(keyword.name, keyword.literal)

    def setting(self, name: str, proposal: Any, optional: bool = False, dtype: Any = None) -> Any:
        """Set an attribute or a constant input. Gives what it became, None if it is left out."""
        keyword, schema = self.part.keywords.get(name), self.schema
        index = schema.inputs.index(name) if schema and name in schema.inputs else None
        if not (keyword and (keyword.name is None or keyword.name in self.builder.names)):
            proposal = self._like_earlier(name, proposal)
            exists = (
                index is not None or not schema or opsets.attribute_name(schema, self.kind, name)
            )
            if index is not None and self._part(index) and not (keyword and self._star):
                given = np.asarray(proposal)
                wanted = np.dtype(dtype or np.int64)
                made = self.optional(index, given.shape, wanted, given, required=not optional)
                return made and self.builder.sketch.known(made)
            left_out = optional and not self.pick(f"has {name}", (0, 1, 1))
            if left_out or not exists or (index is not None and not keyword):
                proposal = None
            if keyword and keyword.name and exists:
                self.builder.names[keyword.name] = proposal
        else:
            proposal = self.stated(name)
        is_typed = index is not None and dtype is not None and proposal is not None
        self.settings[name] = np.array(proposal, dtype) if is_typed else proposal
        return proposal

    def finish(self) -> list[Made]:
        required = self.schema.required_attributes if self.schema else frozenset()
        attributes = self.schema.attribute_types if self.schema else {}
        for name in dict.fromkeys([*self.part.keywords, *sorted(attributes)]):
            if name in self.settings or (self.schema and self._is_given(name)):
                continue
            options = _FREE.get(name, (None,))
            if isinstance(options[0], float) and name != "epsilon":
                options = (*options, *self.builder.hints.numbers[:4])
            self.setting(name, self.pick(name, options), optional=name not in required)
        inputs = [self.inputs.get(index) for index in range(max(self.inputs, default=-1) + 1)]
        return self.builder.sketch.node(self.kind, inputs, self.settings, self.outputs)

    def _is_given(self, name: str) -> bool:
        assert self.schema
        return name in self.schema.inputs and self.schema.inputs.index(name) in self.inputs

    def _like_earlier(self, name: str, proposal: Any) -> Any:
        """Rules often want two nodes to have the same setting."""
        earlier = self.builder.earlier.get(f"{self.kind} {name}")
        fits = earlier is not None and np.shape(earlier) == np.shape(proposal)
        if fits and name in ("perm", "axes", "axis") and self.pick(f"{name} again", (0, 0, 1)):
            return earlier
        self.builder.earlier[f"{self.kind} {name}"] = proposal
        return proposal

    def _part(self, index: int) -> tree.Part | None:
        parts = self.part.inputs
        if self._star and index >= len(parts) - 1:
            fits = not self.schema or index < self.schema.input_counts[-1]
            return self._star.inner if fits else None
        return parts[index] if index < len(parts) else None

    def _dtype(self, index: int, dtype: DType | None) -> DType:
        if self.schema is None:
            return self.wish.dtype if dtype is None else dtype
        variable = self.schema.input_type(index)
        if dtype is None:
            dtype = self._types.get(variable)
        if dtype is None:
            dtype = self.builder.dtype(f"{self.label} {variable}")
        allowed = self.schema.allowed_types[variable]
        for each in (dtype, *_FALLBACK_TYPES):
            if f"tensor({TensorProto.DataType.Name(onnx_type(each)).lower()})" in allowed:
                return each
        return dtype
