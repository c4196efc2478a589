"""A matched value, as a rule's body sees it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from engine.errors import CannotTell, HoldsData
from engine.model import RESHAPING, Array, DType, Graph, Node, Shape, Tensor, dims, opsets
from engine.pattern.builder import OpMaker

_SPATIAL_DEFAULTS = {"strides": [1], "dilations": [1], "pads": [0, 0], "output_padding": [0]}
_FILL_KEEPERS = RESHAPING | {"Expand", "Gather", "Identity", "Slice", "Split", "Tile", "Transpose"}
FILL_ORIGINS = _FILL_KEEPERS | {"Constant", "ConstantOfShape"}
_MAX_FILL_DEPTH = 8


class Site:
    """The graph, as one attempt sees it. It notes what was looked at, in `depends_on`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.depends_on: set[Hashable] = set()
        self.constants: dict[int, Value] = {}  # by id of the array, so that a reuse is not a copy
        self.looked_through: list[Node] = []  # by the rule's body, beyond its pattern

    def value(self, name: str) -> Value:
        self.depends_on.add(name)
        return Value(self, name)

    def constant(self, name: str) -> Tensor | None:
        self.depends_on.add(name)
        return self.graph.constant(name)

    def setting(self, node: Node, name: str) -> Any:
        """An attribute, a constant input or the default, whichever this opset uses."""
        found = opsets.setting(node, name, self.graph.opsets, self.constant)
        if isinstance(found, Tensor):
            return found.array
        if found is not None or node.domain:
            return found
        if node.op_type == "Transpose" and name == "perm":
            return tuple(reversed(range(self.value(node.inputs[0]).rank)))
        if node.op_type.startswith("Conv") and name == "kernel_shape":
            return tuple(self.value(node.inputs[1]).shape[2:])
        if name in _SPATIAL_DEFAULTS and (kernel := self.setting(node, "kernel_shape")):
            return tuple(_SPATIAL_DEFAULTS[name] * len(kernel))
        if node.op_type == "Slice" and name in ("axes", "steps"):
            starts = self.setting(node, "starts")
            count = (
                self.value(starts.value).size
                if isinstance(starts, opsets.Computed)
                else len(starts)
            )
            if isinstance(count, int):
                return tuple(range(count)) if name == "axes" else (1,) * count
            raise CannotTell(f"cannot tell how many axes {node.label} slices")
        return 0 if node.op_type == "Pad" and name == "constant_value" else None


class Value:
    """What is known of a value. Any other attribute, such as `y.strides`, is its node's setting."""

    __slots__ = ("fact", "name", "node", "site")

    def __init__(self, site: Site, name: str) -> None:
        self.site, self.name = site, name
        self.fact = site.graph.fact(name)
        self.node = site.graph.producer(name)

    @property
    def dtype(self) -> DType:
        if self.fact.dtype is None:
            raise CannotTell(f"cannot tell the element type of {self.name}", "a type is unknown")
        return self.fact.dtype

    @property
    def shape(self) -> Shape:
        if self.fact.shape is None:
            raise CannotTell(
                f"cannot tell the shape of {self.name}, nor its rank", "a rank is unknown"
            )
        return self.fact.shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return dims.product(self.shape)

    @property
    def elements(self) -> Shape:
        """The elements of a shape vector or a size, as numbers and symbols."""
        if self.fact.content is None:
            raise HoldsData(
                f"cannot tell the elements of {self.name} before the model runs",
                "the sizes are not known before the model runs",
            )
        return Shape(self.fact.content)

    @property
    def array(self) -> Array | None:
        """The value if it is a constant, else None."""
        if not (self.node and self.node.tensor):
            return None
        self.site.constants[id(self.node.tensor.array)] = self
        return self.node.tensor.array

    @property
    def opset(self) -> int:
        return self.site.graph.opset

    @property
    def op_type(self) -> str:
        """The op that produces this value, or "" for an input."""
        return self.node.kind if self.node else ""

    @property
    def op(self) -> OpMaker:
        """Builds another node of the same op, as in `y.op(x, **y.attrs)`."""
        return OpMaker(self.op_type)

    @property
    def attrs(self) -> dict[str, Any]:
        return dict(self.node.attrs) if self.node else {}

    @property
    def settings(self) -> dict[str, Any]:
        """`attrs` with the defaults filled in, so that two nodes can be compared."""
        schema = self.node and opsets.schema_of(self.node, self.site.graph.opsets)
        return {**(schema.defaults if schema else {}), **self.attrs}

    @property
    def outputs(self) -> list[Any]:
        """All results of the node that produces this value, with None for those left out."""
        return [self.site.value(n) if n else None for n in self.node.outputs] if self.node else []

    @property
    def inputs(self) -> list[Any]:
        """The node's inputs as values, with None for those left out."""
        return [self.site.value(n) if n else None for n in self.node.inputs] if self.node else []

    def look_through(self) -> list[Any]:
        """`inputs`, for a rule that relies on what the node computes.

        The node is then drawn and checked with the step, and stays if something else reads it.
        """
        self.site.looked_through += [self.node] if self.node else []
        return self.inputs

    @property
    def is_read(self) -> bool:
        read = self.site.graph.is_read(self.name)
        self.site.depends_on.add(("unread" if read else "readers", self.name))
        return read

    @property
    def is_shared(self) -> bool:
        """Whether more than one node reads this value, counting the graph's output as one."""
        self.site.depends_on.add(("readers", self.name))
        graph = self.site.graph
        return len(graph.readers(self.name)) + graph.is_output(self.name) > 1

    @property
    def only_reader(self) -> Value | None:
        """The result of the one node that reads this value, if nothing else does."""
        readers = () if self.is_shared else self.site.graph.readers(self.name).values()
        return next((self.site.value(node.outputs[0]) for node in readers), None)

    def fill(self) -> tuple[Any, list[Node]]:
        """The one number that fills this value, or None; and the nodes that spread it."""
        value, nodes = self, list[Node]()
        while value.node and value.op_type in _FILL_KEEPERS and len(nodes) < _MAX_FILL_DEPTH:
            nodes.append(value.node)
            value = value.inputs[0]
        if value.node and value.op_type == "ConstantOfShape":
            given = value.node.attrs.get("value")
            return given.array.flat[0] if given else np.float32(0), [*nodes, value.node]
        array = value.array
        if array is None or array.size == 0 or array.dtype == object:
            return None, []
        if array.size == 1:
            return array.flat[0], nodes
        first, flat = array.flat[0], array.reshape(-1)
        return (first if (flat[:16] == first).all() and (flat == first).all() else None), nodes

    def __getattr__(self, name: str) -> Any:
        node = self.node
        schemas = opsets.versions(node.op_type, node.domain) if node else ()
        known = any(name in each.attribute_types or name in each.inputs for each in schemas)
        if node is None or not (known or name in node.attrs):
            raise AttributeError(f"{self.name} comes from {self.origin}, which has no {name}")
        found = self.site.setting(node, name)
        if isinstance(found, opsets.Computed):
            raise CannotTell(
                f"cannot tell {name} of {node.label}: it is computed at run time",
                f"{name} is computed",
            )
        return found

    @property
    def origin(self) -> str:
        if self.node is None:
            overridable = self.name in self.site.graph.main.defaults
            return (
                "an input with a default that a caller may override" if overridable else "an input"
            )
        return "a constant" if self.node.tensor else f"{self.node.kind} (node {self.node.label})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name


def show(thing: Any) -> str:
    """A value of any kind, short enough for a sentence."""
    if isinstance(thing, np.ndarray):
        if thing.size > 6:
            return f"{thing.dtype}{list(thing.shape)}"
        return show(thing[()]) if thing.ndim == 0 else show(list(thing))
    if isinstance(thing, str):
        return f'"{thing}"'
    if isinstance(thing, set | frozenset):
        numbers = all(isinstance(each, int) for each in thing)
        return f"{{{show(sorted(thing, key=None if numbers else str))[1:-1]}}}"
    if isinstance(thing, list | tuple):
        return f"[{', '.join([*map(show, thing[:12]), *['…'] * (len(thing) > 12)])}]"
    if isinstance(thing, float) and abs(thing) < 3e38 and thing == float(np.float32(thing)):
        return str(np.float32(thing))  # an attribute 0.1 is not 0.10000000149
    return str(thing)
