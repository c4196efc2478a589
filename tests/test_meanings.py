"""The solver's table of meanings gives what onnxruntime gives.

Models are run on symbols, and numbers are put in afterwards, so the proofs' own path is tested.
"""

import contextlib
import itertools
import math
import os
from functools import cache
from random import Random

import numpy as np
import onnx
import pytest
import z3
from onnx import helper

from engine.counterexample import Builder, Choices, Hints, Misfit
from engine.model import onnx_type
from engine.pattern import parse_pattern
from engine.proof.question import NoMeaning
from engine.proof.solver import meanings
from engine.proof.solver.bits import Bits
from engine.proof.solver.facts import Translation
from engine.proof.solver.interpreter import Interpreter, NeedsNumbers
from engine.proof.solver.reals import Reals
from engine.proof.solver.tensor_meanings import TENSOR
from tests.judge import _session
from tests.test_operator_cases import all_cases, plain

THOROUGH = os.environ.get("ONNXSTEP_THOROUGH")
MOST_ELEMENTS, MOST_OF_AN_OP = (2000, 100) if THOROUGH else (300, 6)
FUNCTIONS = {
    "relu": lambda x: max(x, 0),
    "is positive": lambda x: x > 0,
    "is zero": lambda x: abs(x) < 1e-12,
    "floor": math.floor,
    "inverse": lambda x: 1 / x,
    "Sqrt": math.sqrt,
    "Exp": math.exp,
    "Log": math.log,
    "Erf": math.erf,
    "Tanh": math.tanh,
    "Pow": math.pow,
}


def on_symbols(model, inputs, reals, pinned=frozenset()):
    """The results, and each symbol with its number."""
    interpreter = Interpreter(model, reals)
    values = {
        name: interpreter.constant(array)
        if name in pinned
        else interpreter.symbols(name, name, array)
        for name, array in inputs.items()
    }
    try:
        results = [(each.elements, each.dtype) for each in interpreter.run(values)]
    except NeedsNumbers as needed:
        return on_symbols(model, inputs, reals, pinned | needed.inputs)
    free = (
        zip(values[n].elements.flat, inputs[n].flat, strict=True) for n in inputs.keys() - pinned
    )
    return results, list(itertools.chain(*free))


def over_the_reals(model, inputs):
    """NaN where the table says nothing."""
    results, symbols = on_symbols(model, inputs, reals := Reals())
    numbers = {next(iter(symbol.terms))[0]: float(number) for symbol, number in symbols}

    @cache
    def atom(index):
        name, operands, _ = reals.atoms[index]
        with contextlib.suppress(KeyError, ArithmeticError, ValueError):
            given = list(map(value, operands))
            if not any(map(math.isnan, given)):
                return FUNCTIONS[name](*given) if operands else numbers[index]
        return math.nan

    def value(real):
        return sum(float(c) * math.prod(map(atom, m)) for m, (c, _) in real.terms.items())

    return [(meanings.each(value, elements).astype(float), dtype) for elements, dtype in results]


def bit_for_bit(model, inputs):
    """None where the table says nothing."""
    results, symbols = on_symbols(model, inputs, None)
    given = z3.Model()
    for symbol, number in symbols:
        given.update_value(symbol.term, symbol.like(number).term)

    def value(element):
        term = z3.simplify(given.eval(element.term))
        is_open = "of zeros" in term.sexpr()  # either zero will do
        return Bits(term, element.dtype).value_in(given) if is_open or not term.num_args() else None

    return [(meanings.each(value, elements), dtype) for elements, dtype in results]


def agrees_exactly(found, wanted):
    """The number of elements that were compared."""
    (elements, dtype), said = found, meanings.each(lambda e: e is not None, found[0]).astype(bool)
    assert (elements.shape, dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_array_equal(np.array(list(elements[said]), dtype), wanted[said])
    return int(said.sum())


def agrees_closely(found, wanted):
    (elements, dtype), said = found, np.isfinite(found[0]) & np.isfinite(wanted)
    assert (elements.shape, dtype) == (wanted.shape, wanted.dtype)
    tolerance = 1e-2 if dtype == np.float16 else 1e-4
    np.testing.assert_allclose(elements[said], wanted[said].astype(float), tolerance, tolerance)
    return int(said.sum())


@cache
def cases_by_op():
    """With their sizes, the smallest first."""
    found = {}
    for case in all_cases():
        graph, (given, results) = case.model.graph, case.data_sets[0]
        arrays = list(map(plain, [*given, *results]))
        is_plain = all(isinstance(a, np.ndarray) and a.dtype.kind in "fiub" for a in arrays)
        if len(graph.node) == 1 and is_plain:
            inputs = dict(zip((each.name for each in graph.input), arrays, strict=False))
            size = sum(each.size for each in arrays)
            found.setdefault(graph.node[0].op_type, []).append((size, case.model, inputs))
    return {op: sorted(cases, key=lambda case: case[0]) for op, cases in found.items()}


def compared_with_onnxruntime(model, inputs, exactly=True):
    """The number of elements."""
    try:
        wanted = _session(model).run(None, inputs)
    except Exception:  # no kernel
        return 0
    compared = 0
    ways = [(over_the_reals, agrees_closely), *[(bit_for_bit, agrees_exactly)] * exactly]
    for compute, agrees in ways:
        with contextlib.suppress(NoMeaning), np.errstate(all="ignore"):
            compared += sum(map(agrees, compute(model, inputs), wanted))
    return compared


TABLE = {*meanings.EXACT, *meanings.INTEGER, *meanings.REAL, *TENSOR, *meanings.MOVING}
DEFINED = {"RMSNormalization", "Gelu", "RotaryEmbedding", "GroupNormalization"}


@pytest.mark.parametrize("op", sorted(TABLE | DEFINED))
def test_onnxs_operator_cases(op):
    compared, cases = 0, cases_by_op()[op]
    cases = [case for case in cases if case[0] <= MOST_ELEMENTS] or cases[:2]
    for size, original, inputs in cases[:: max(1, len(cases) // MOST_OF_AN_OP)]:
        model = onnx.ModelProto.FromString(original.SerializeToString())
        if op == "LayerNormalization":  # its statistics have no meaning in the table
            del model.graph.node[0].output[1:], model.graph.output[1:]
        model.ir_version, model.opset_import[0].version = 10, min(model.opset_import[0].version, 24)
        compared += compared_with_onnxruntime(model, inputs, exactly=size <= MOST_ELEMENTS)
    assert compared


@pytest.mark.parametrize(
    "op", ["Conv(x, w, opt(b))", "ConvTranspose(x, w)", "AveragePool(x)", "MaxPool(x)", "reduce(x)"]
)
def test_the_settings_that_the_search_draws(op):
    pattern, random, compared = parse_pattern(op), Random(0), 0
    for _ in range(10 * MOST_OF_AN_OP if THOROUGH else 40):
        with contextlib.suppress(Misfit):
            instance = Builder(pattern, Choices({}, random), Hints()).build()
            inputs = {
                name: np.random.default_rng(0).integers(1, 4, array.shape).astype(array.dtype)
                for name, array in instance.inputs.items()
                if name not in instance.pinned
            }
            if sum(each.size for each in inputs.values()) <= MOST_ELEMENTS:
                compared += compared_with_onnxruntime(instance.model, instance.inputs | inputs)
    assert compared > 50


def edges(dtype):
    if dtype.kind == "f":
        top, tiny = np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal
        return np.array([0, -0.0, np.nan, np.inf, -np.inf, top, tiny, -0.5, 2.5, -3, 1], dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    return np.array([np.iinfo(dtype).min + 1, np.iinfo(dtype).max, 1, 2, 7, -3]).astype(dtype)


def one_node(op, inputs, **settings):
    infos = [helper.make_tensor_value_info(n, onnx_type(a.dtype), None) for n, a in inputs.items()]
    node = helper.make_node(op, list(inputs), ["y"], **settings)
    graph = helper.make_graph([node], "g", infos, [onnx.ValueInfoProto(name="y")])
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


TYPES = [np.dtype(each) for each in ("float32", "float64", "float16", "int32", "uint8", "bool")]


@pytest.mark.parametrize("op", sorted({*meanings.EXACT, *meanings.INTEGER} - {"Cast", "Where"}))
def test_the_exact_meanings_hold_on_nan_infinity_and_the_ends_of_a_type(op):
    compared = 0
    for dtype in TYPES:
        count = 2 if op in ("Max", "Min") else onnx.defs.get_schema(op).min_input
        grid = np.meshgrid(*[edges(dtype)] * count)
        inputs = {f"x{index}": each.ravel() for index, each in enumerate(grid)}
        if op == "Clip":
            inputs |= {"low": np.array(1, dtype), "high": np.array(2, dtype)}
        model = one_node(op, inputs)
        try:
            (wanted,) = _session(model).run(None, inputs)
        except Exception:  # not for this type
            continue
        compared += agrees_exactly(*bit_for_bit(model, inputs), wanted)
    assert compared


@pytest.mark.parametrize(("source", "to"), list(itertools.permutations(TYPES, 2)), ids=str)
def test_casts_of_edge_values(source, to):
    inputs = {"x": edges(source)}
    model = one_node("Cast", inputs, to=onnx_type(to))
    compared = agrees_exactly(*bit_for_bit(model, inputs), *_session(model).run(None, inputs))
    assert compared or (source, to) == (np.float64, np.float16)


@pytest.mark.parametrize("name", ["inverse", "Sqrt", "Exp", "Log", "Erf", "Tanh"])
def test_the_facts_exclude_no_input_and_no_true_result(name):
    reals = Reals()
    x, translation = reals.symbol("x", np.dtype("float32")), Translation(reals)
    result = translation.term(x.call(name))
    for number in (-3, -0.5, 0, 0.25, 1, 4):
        claims = [*translation.facts, translation.symbols["x"] == number]
        with contextlib.suppress(ArithmeticError, ValueError):
            claims.append(z3.Abs(result - FUNCTIONS[name](number)) < 1e-9)
        assert z3.Solver().check(*claims) == z3.sat
