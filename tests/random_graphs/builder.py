"""Builds a graph node by node, and runs each node at once, so motifs may propose what they like."""

import contextlib
import copy
import itertools
import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from engine.model.importer import each_node
from tests.judge import _session

# The sizes of each dynamic dim in the four input sets. "?" and "??" are saved with no name.
SIZES = {"N": (2, 1, 3, 1), "M": (3, 1, 3, 2), "?": (2, 1, 1, 1), "??": (2, 2, 3, 1)}
RUNS = range(4)
# What these give is equal to the last bit however it is computed, if their operands are.
EXACT = {"Concat", "Expand", "Gather", "Neg", "Relu", "Reshape", "Slice", "Transpose", "Unsqueeze"}


class DoesNotRun(Exception):
    pass


@dataclass(eq=False)
class Var:
    name: str
    arrays: list  # one for each input set
    exact: bool = True

    @property
    def dtype(self):
        return self.arrays[0].dtype

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def shape(self):
        """With None for a size that differs between the input sets."""
        sizes = zip(*(array.shape for array in self.arrays), strict=True)
        return [each[0] if len(set(each)) == 1 else None for each in sizes]

    def info(self, shape):
        return helper.make_tensor_value_info(
            self.name, helper.np_dtype_to_tensor_dtype(self.dtype), shape
        )


class Builder:
    def __init__(self, seed, motifs):
        self.random, self.motifs = random.Random(seed), motifs
        self.numbers = np.random.default_rng(self.random.getrandbits(32))
        self.pick = self.random.choice
        self.opset = self.pick([7, 9, 10, 11, 12, 13, 15, 17, 18, 20, 21, 23, 23])
        self.dtype = np.dtype(self.pick(["float32"] * 6 + ["float16", "float64", "int32", "int64"]))
        self.names = (f"v{index}" for index in itertools.count())
        self.known, self.constants = {}, {}
        self.inputs, self.nodes, self.pool, self.depth = [], [], [], 0
        sizes = ["N", "N", "M", "?", "??", 1, 1, 2, 2, 3, 4, 6, *[0] * self.chance(0.1)]
        shape = [self.pick(sizes) for _ in range(self.pick([1, 2, 2, 3, 3, 4, 4, 4]))]
        self.pool += [self.input([self.pick([s, s, s, 1, "?"]) for s in shape]), self.input(shape)]

    def chance(self, probability):
        return self.random.random() < probability

    def axis(self, rank):
        if not rank:
            raise DoesNotRun
        return self.random.randrange(-rank if self.opset >= 11 else 0, rank)

    def axes(self, rank):
        chosen = self.random.sample(range(rank), min(rank, self.pick([1, 1, 2])))
        return [axis - rank * (self.opset >= 11 and self.chance(0.4)) for axis in chosen]

    def sample(self, shape, dtype=None):
        dtype = np.dtype(dtype or self.dtype)
        whole = self.numbers.integers(-8, 9, shape)
        return np.asarray(whole / 4 if dtype.kind == "f" else whole).astype(dtype)

    def input(self, shape, dtype=None):
        shapes = ([SIZES[s][run] if s in SIZES else s for s in shape] for run in RUNS)
        return self.given([self.sample(each, dtype) for each in shapes], shape)

    def given(self, arrays, shape=()):
        var = self.variable(arrays)
        self.inputs.append(var.info([None if str(s).startswith("?") else s for s in shape]))
        return var

    def variable(self, arrays, exact=True, name=None):
        var = Var(name or next(self.names), arrays, exact)
        self.known[var.name] = var
        return var

    def constant(self, value, dtype=None):
        var = self.variable([np.asarray(value, dtype)] * len(RUNS))
        self.constants[var.name] = numpy_helper.from_array(var.arrays[0], var.name)
        return var

    def __getattr__(self, op_type):
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return lambda *inputs, **settings: self.op(op_type, *inputs, **settings)

    def op(self, op_type, *inputs, outputs=None, **settings):
        """Settings become attributes or inputs, by the opset. Numbers take the first's type."""
        if not onnx.defs.has(op_type, self.opset):
            raise DoesNotRun
        schema, attributes = onnx.defs.get_schema(op_type, self.opset), {}
        formals = [each.name for each in schema.inputs]
        dtype = next((each.dtype for each in inputs if isinstance(each, Var)), None)
        given = [e if e is None or isinstance(e, Var) else self.constant(e, dtype) for e in inputs]
        for name, value in settings.items():
            if value is None:
                continue
            if name in schema.attributes and not isinstance(value, Var):
                if isinstance(value, list) and not value:
                    raise DoesNotRun
                attributes[name] = value.item() if isinstance(value, np.generic) else value
            elif name in formals:
                given += [None] * (formals.index(name) + 1 - len(given))
                own = np.int64 if isinstance(value, list) else None
                given[formals.index(name)] = (
                    value if isinstance(value, Var) else self.constant(value, own)
                )
            else:
                raise DoesNotRun
        if op_type == "Concat":
            need_joinable(given, attributes["axis"])
        names = [next(self.names) for _ in range(outputs or 1)]
        node = helper.make_node(op_type, [e.name if e else "" for e in given], names, **attributes)
        results = self.add([node], exact=op_type in EXACT and all(e.exact for e in given if e))
        return results if outputs else results[0]

    def add(self, nodes, exact):
        """Add nodes if they run, and return the outputs of the last."""
        pairs = zip(nodes[-1].output, self._run(nodes), strict=True)
        self.nodes += nodes
        return [self.variable(list(arrays), exact, name) for name, arrays in pairs]

    def _run(self, nodes):
        every = list(each_node(nodes))
        made = {name for node in every for name in node.output}
        made.update(info.name for node in every for a in node.attribute for info in a.g.input)
        read = sorted({name for node in every for name in node.input} - made - {""})
        fed = [self.known[name] for name in read if name not in self.constants]
        outputs = [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output]
        model = self.model(nodes, [var.info([None] * var.rank) for var in fed], outputs)
        by_output = list(zip(*run(model, self.feeds(fed)), strict=True))
        for arrays in by_output:
            tame = all(np.isfinite(a).all() and abs(a * 1.0).max(initial=0) < 500 for a in arrays)
            if not tame or len({a.ndim for a in arrays}) > 1 or max(a.size for a in arrays) > 3000:
                raise DoesNotRun
        return by_output

    def feeds(self, variables):
        return [{var.name: var.arrays[index] for var in variables} for index in RUNS]

    def model(self, nodes, inputs, outputs):
        read = {name for node in each_node(nodes) for name in node.input}
        weights = [tensor for name, tensor in self.constants.items() if name in read]
        graph = helper.make_graph(nodes, "random", inputs, outputs, weights)
        imports = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=imports, ir_version=10)

    def grow(self, count):
        """Add motifs, mostly each on the result of the last."""
        for _ in range(count * 3):
            with contextlib.suppress(DoesNotRun):
                x = self.pool[-1] if self.chance(0.75) else self.pick(self.pool)
                self.pool.append(self.pick(self.motifs)(self, x))
                if not (count := count - 1):
                    break
        return self.pool[-1]

    def body(self, *visible):
        """A builder for a subgraph, which starts from the last of `visible`."""
        inner = copy.copy(self)
        inner.nodes, inner.pool, inner.depth = [], [*self.pool, *visible], self.depth + 1
        return inner

    def finish(self):
        read = {name for node in each_node(self.nodes) for name in node.input}
        made = [self.known[n] for node in self.nodes for n in node.output if n in self.known]
        outputs = [var for var in made if self.chance(0.07 if var.name in read else 0.95)]
        if not outputs:
            raise DoesNotRun
        model = self.model(self.nodes, self.inputs, [v.info([None] * v.rank) for v in outputs])
        onnx.checker.check_model(model, full_check=True)
        feeds = self.feeds([self.known[info.name] for info in self.inputs])
        run(model, feeds)
        return model, feeds


def need_joinable(parts, axis):
    """onnxruntime takes empty parts of any shape, and then leaves some of the result unset."""
    try:
        for arrays in zip(*(part.arrays for part in parts), strict=True):
            np.concatenate(arrays, axis)
    except ValueError as error:
        raise DoesNotRun from error


def run(model, feeds):
    try:
        session = _session(model)
        return [session.run(None, feed) for feed in feeds]
    except Exception as error:  # onnxruntime's errors share no base class
        raise DoesNotRun(str(error)) from error
