"""Run a model on symbols, with the table of meanings."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from engine.model import ELEMENTWISE, REDUCE, Array, DType, numpy_type, op_classes
from engine.proof.question import NoMeaning
from engine.proof.solver import nodes
from engine.proof.solver.bits import BOOL, Bits
from engine.proof.solver.meanings import EXACT, INTEGER, MOVING, REAL, each
from engine.proof.solver.reals import Reals
from engine.proof.solver.tensor_meanings import INTEGER_TENSOR, TENSOR, some_reduction

_QUANTISING = {"QuantizeLinear", "DequantizeLinear"}
_COMPARING = {"Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "IsNaN", "IsInf"}
_NEVER_OVERFLOW = _COMPARING | {"Where", "Max", "Min", "Clip", "Relu", "Sign", "Cast"}
_BY_ELEMENT = ELEMENTWISE | _QUANTISING | {"Where", "PRelu"}
_FLOAT64_ROUNDINGS = 16  # a rule computes narrower weights in float64, and so rounds them once


class NeedsNumbers(Exception):
    """A shape or an index depends on these inputs, so they cannot be symbols."""

    def __init__(self, inputs: frozenset[str]) -> None:
        self.inputs = inputs


class Value:
    """A tensor. Its elements are worked out when they are first needed."""

    def __init__(self, dtype: DType, make: Callable[[], Any], numbers: Array | None = None) -> None:
        self.dtype, self._make, self.numbers = dtype, make, numbers
        self.inputs: frozenset[str] = frozenset()  # those with symbols that it depends on

    @cached_property
    def elements(self) -> Array:
        return np.asarray(self._make(), object)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.elements if self.numbers is None else self.numbers).shape

    def known(self) -> Array:
        if self.numbers is None:
            raise NeedsNumbers(self.inputs)
        return self.numbers


Operands = Sequence[Any]  # each is a Value, or None if it is left out


class Interpreter:
    """For one side of a rewrite. Without `reals`, it computes bit for bit.

    `original` is the side before. Floats that it lacks are the rule's, and may have been rounded.
    """

    def __init__(
        self, model: onnx.ModelProto, reals: Reals | None, original: onnx.ModelProto | None = None
    ) -> None:
        self.model, self.reals, self.original = model, reals, (original or model).graph
        self.failures: list[Any] = []  # the conditions under which the model does not run

    def symbols(self, name: str, prefix: str, example: Array) -> Value:
        names = np.array([f"{prefix}_{i}" for i in range(example.size)], object)
        symbol = partial((self.reals or Bits).symbol, dtype=example.dtype)
        value = Value(example.dtype, lambda: each(symbol, names.reshape(example.shape)))
        value.inputs = frozenset([name])
        return value

    def constant(self, array: Array, is_rounded: bool = False) -> Value:
        number = partial(self._number, dtype=array.dtype, is_rounded=is_rounded)
        return Value(array.dtype, lambda: each(number, array), array)

    def _number(self, number: Any, dtype: DType, is_rounded: bool = False) -> Any:
        if self.reals is None:
            return Bits.number(number, dtype)
        if dtype.kind not in "fiub":
            raise NoMeaning(f"the type {dtype}")
        if not (is_rounded and dtype.kind == "f" and number):
            return self.reals.number(number)
        radius = float(np.spacing(dtype.type(abs(number)))) / 2
        return self.reals.number(
            number, radius * (_FLOAT64_ROUNDINGS if dtype.itemsize == 8 else 1)
        )

    def run(self, inputs: Mapping[str, Value]) -> list[Value]:
        return self._graph(self.model.graph, inputs, _opset(self.model.opset_import))

    def _graph(self, graph: onnx.GraphProto, outer: Mapping[str, Value], opset: int) -> list[Value]:
        old = {each.name: each for each in self.original.initializer}
        values = {
            each.name: self.constant(numpy_helper.to_array(each), old.get(each.name) != each)
            for each in graph.initializer
        }
        return self._nodes(graph.node, values | dict(outer), [o.name for o in graph.output], opset)

    def _nodes(
        self, body: Iterable[Any], values: dict[str, Value], outputs: Collection[str], opset: int
    ) -> list[Value]:
        makers = {name: node for node in body for name in node.output}

        def value(name: str) -> Value:
            if name not in values:
                node = makers[name]
                if node.op_type == "If":
                    branch = "then_branch" if value(node.input[0]).known().all() else "else_branch"
                    graph = nodes.attributes(node, opset)[branch]
                    read = {n for inner in (*graph.node, node) for n in inner.input if n in makers}
                    made = self._graph(graph, {n: value(n) for n in read} | values, opset)
                else:
                    made = self._node(node, [value(n) if n else None for n in node.input], opset)
                values.update(zip(node.output, made, strict=False))
                if name not in values:
                    raise NoMeaning(f"a further result of {node.op_type}")
            return values[name]

        return [value(name) for name in outputs]

    def _node(self, node: onnx.NodeProto, operands: Operands, opset: int) -> list[Value]:
        kind, given = node.op_type, [each for each in operands if each]
        for function in self.model.functions:
            if (function.domain, function.name) == (node.domain, kind) and not node.overload:
                return self._call(function, node, operands, opset)
        if node.domain or kind in op_classes.RANDOM:
            raise NoMeaning(kind)
        if kind in ("Shape", "Size"):
            (sizes,) = nodes.run(node, opset, [np.zeros(given[0].shape, np.float32)])
            return [self.constant(sizes)]
        if kind == "CastLike":
            to = onnx.helper.np_dtype_to_tensor_dtype(given[1].dtype)
            return self._node(onnx.helper.make_node("Cast", ["x"], ["y"], to=to), given[:1], opset)
        if kind == "Dropout" and any(each.known().any() for each in operands[2:] if each):
            raise NoMeaning("Dropout in training")
        numbers = None
        if all(each.numbers is not None for each in given):
            with contextlib.suppress(NoMeaning):
                numbers = nodes.run(node, opset, [each and each.numbers for each in operands])
        is_in_table = kind in MOVING or kind in _BY_ELEMENT or kind in TENSOR
        if numbers and not (self.reals and is_in_table and numbers[0].dtype.kind == "f"):
            return [self.constant(array, self._is_new(node)) for array in numbers]
        made = self._symbolic(node, operands, opset)
        for index, value in enumerate(made):
            value.inputs = frozenset().union(*(each.inputs for each in given))
            value.numbers = numbers[index] if numbers else value.numbers
        return made

    def _is_new(self, node: onnx.NodeProto) -> bool:
        said = node.op_type, node.attribute
        return all((old.op_type, old.attribute) != said for old in self.original.node)

    def _symbolic(self, node: onnx.NodeProto, operands: Operands, opset: int) -> list[Value]:
        kind, dtype = node.op_type, operands[0].dtype if operands else BOOL
        settings = nodes.attributes(node, opset)
        if kind in MOVING:
            return self._moved(node, operands, settings, opset)
        if kind in _BY_ELEMENT and not (kind == "Gelu" and self.reals):
            return [self._by_element(node, operands, settings)]
        if kind in REDUCE and len(operands) > 1:
            settings["axes"] = operands[1] and operands[1].known().ravel().tolist()
            operands = operands[:1]
        if kind in TENSOR and any(0 in each.shape for each in operands if each):
            raise NoMeaning(f"{kind} of an empty tensor")
        if self.reals and dtype.kind == "f":
            if kind not in TENSOR:
                types = [each and (each.dtype, each.shape) for each in operands]
                return self._call(nodes.definition(node, opset, types), node, operands, opset)
            meaning = TENSOR[kind]
        elif not self.reals and dtype.kind in "iu" and kind in REDUCE | INTEGER_TENSOR:
            is_exact = kind in INTEGER_TENSOR
            meaning = TENSOR[kind] if is_exact else some_reduction(kind)
        else:
            raise NoMeaning(f"{kind} in {dtype}" if kind in TENSOR else kind)
        settings = self._lifted(node, settings, dtype) | {"opset": opset}
        return [Value(dtype, lambda: meaning(settings, *(o and o.elements for o in operands)))]

    def _lifted(self, node: onnx.NodeProto, settings: dict[str, Any], dtype: DType) -> Any:
        """With the float attributes as elements. They are float32 in any model."""
        own, is_new = np.dtype(np.float32) if self.reals else dtype, self._is_new(node)
        return {
            name: self._number(each, own, is_new) if isinstance(each, float) else each
            for name, each in settings.items()
        }

    def _call(
        self, function: onnx.FunctionProto, node: onnx.NodeProto, operands: Operands, opset: int
    ) -> list[Value]:
        values: dict[str, Any] = dict.fromkeys(function.input)
        values.update(zip(function.input, operands, strict=False))
        body, outputs = nodes.body_of(function, node, opset), function.output[: len(node.output)]
        wanted = [inner for inner, outer in zip(outputs, node.output, strict=True) if outer]
        made = iter(self._nodes(body, values, wanted, _opset(function.opset_import) or opset))
        return [next(made) if name else self.constant(np.zeros(0)) for name in node.output]

    def _moved(
        self, node: onnx.NodeProto, operands: Operands, settings: dict[str, Any], opset: int
    ) -> list[Value]:
        """Run the op on the places of its elements. Place 0 is for what it fills in."""
        kind, dtype = node.op_type, operands[0].dtype
        if kind in ("Identity", "Dropout"):
            return [Value(dtype, lambda: operands[0].elements, operands[0].numbers)]
        if kind == "Resize" and (settings["mode"] != "nearest" or settings["extrapolation_value"]):
            raise NoMeaning("Resize that interpolates")
        data, inputs, count = [], [], 1
        for index, operand in enumerate(operands):
            if operand and index in (MOVING[kind] or [index]):
                size = int(np.prod(operand.shape))
                inputs.append(np.arange(count, count + size, dtype="f").reshape(operand.shape))
                data.append(operand)
                count += size
            else:
                inputs.append(operand and operand.known())

        def gathered(places: Array) -> Any:
            fill = self._number(settings.get("value", 0), dtype)
            elements = np.concatenate([[fill], *(each.elements.ravel() for each in data)])
            return elements[places.astype(int)]

        results = nodes.run(node, opset, inputs, **({"value": 0.0} if "value" in settings else {}))
        return [Value(dtype, partial(gathered, places)) for places in results]

    def _by_element(self, node: onnx.NodeProto, operands: Operands, settings: Any) -> Value:
        kind, source = node.op_type, operands[node.op_type == "Where"].dtype
        to = _result_type(kind, operands, settings, source)
        if source.kind not in "fiub" or to.kind not in "fiub" or settings.get("block_size"):
            raise NoMeaning(f"{kind} from {source} to {to}")
        is_integer = source.kind in "iu"
        if is_integer and kind in ("Div", "Mod"):
            if self.reals:
                raise NoMeaning(f"{kind} in {source}")
            fails = each(Bits.cannot_divide_by, *(operand.elements for operand in operands))
            self.failures += [element.term for element in fails.flat]
        if not self.reals:
            table = EXACT | INTEGER if is_integer else EXACT
        else:  # over the reals integers still wrap around, so their arithmetic is uninterpreted
            table = {} if is_integer and kind not in _NEVER_OVERFLOW else EXACT | REAL
        if kind in _QUANTISING:
            axis = settings.pop("axis", 1)
            operands = [operands[0], *(_along(o, axis, operands[0]) for o in operands[1:] if o)]
        name = f"{kind} {source} {to} {sorted(settings.items())}"

        def make() -> Array:
            if kind not in table:
                tensors = (operand.elements for operand in operands)
                return each(lambda x, *more: x.call(name, *more, to=to), *tensors)
            lifted = self._lifted(node, settings, source) | {"from": source, "to": to}
            return each(partial(table[kind], lifted), *self._operand_elements(kind, operands))

        return Value(to, make)

    def _operand_elements(self, kind: str, operands: Operands) -> list[Any]:
        """Over the reals, an infinite limit of a Clip is no limit."""
        if kind == "Clip" and self.reals:
            limits = zip(operands[1:], (-np.inf, np.inf), strict=False)
            kept = (o if o and not np.array_equal(o.numbers, end) else None for o, end in limits)
            operands = [operands[0], *kept]
        return [operand and operand.elements for operand in operands]


def _result_type(kind: str, operands: Operands, settings: dict[str, Any], source: DType) -> DType:
    if code := settings.get("to") or settings.get("output_dtype"):
        return numpy_type(code)
    if kind == "QuantizeLinear":
        return operands[2].dtype if any(operands[2:]) else np.dtype(np.uint8)
    return operands[1].dtype if kind in _QUANTISING else BOOL if kind in _COMPARING else source


def _along(vector: Value, axis: int, x: Value) -> Value:
    ones = [1] * (len(x.shape) - 1 - axis % max(len(x.shape), 1))
    shape = [-1, *ones] if np.prod(vector.shape) > 1 else []
    return Value(vector.dtype, lambda: vector.elements.reshape(shape))


def _opset(imports: Iterable[onnx.OperatorSetIdProto]) -> int:
    return next((each.version for each in imports if not each.domain), 0)
