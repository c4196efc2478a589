"""Slips that newcomers make in equations get a hint, and never a Python error."""

import pytest
from typer.testing import CliRunner

from engine import BadInput
from engine.equation import parse_equations
from engine.files.load import from_proto
from onnxstep.catalogue.examples import attempts, near_miss
from onnxstep.cli.commands import program
from onnxstep.wording.rule_warnings import rule_warnings
from rules.catalogue import RULES
from tests.tiny_models import model


@pytest.mark.parametrize(
    ("equation", "hint"),
    [
        ("Relu(x) => op.Abs(x)", "column 12: write Abs(...)"),
        ("Cast(x) => Cast(x, to=TensorProto.DOUBLE)", "write float64 for DOUBLE"),
        ("Cast(x, to=t) => x if t == FLOAT", "write float32 for FLOAT"),
        ("Transpose(x, axes=p) => x", "It has perm."),
        ("Neg(x) => Transpose(x, axes=[1, 0])", "It has perm."),
        ("ReduceSum(x, keepdims=k) => x if k == false", "write False for false"),
        ("Mul(Mul(x, const(k)), k) => x", "write const(k) in both places"),
        ("Mul(Mul(x, k), full(k)) => x", "write full(k) in both places"),
    ],
)
def test_a_slip_gets_a_hint(equation, hint):
    with pytest.raises(BadInput) as caught:
        parse_equations(equation)
    assert hint in str(caught.value)


@pytest.mark.parametrize(
    ("equation", "hint"),
    [
        ("op.Relu(x) => x", "column 1: write Relu(...)"),
        ('Cast(x, to="FLOAT") => x', "write float32 for FLOAT"),
        ("Cast(x, to=FLOAT) => x", "column 12: write float32 for FLOAT"),
        ('Cast(x) => Cast(x, to="INT64")', "write int64 for INT64"),
        ("ReduceSum(x, keepdims=true) => x", "write True for true"),
    ],
)
def test_a_slip_that_is_valid_opens_with_a_warning(equation, hint):
    (warning,) = rule_warnings(parse_equations(equation))
    assert hint in warning


def test_a_name_that_is_used_as_one_is_no_slip():
    assert not [*rule_warnings(parse_equations("Cast(Neg(x), to=FLOAT) => Neg(Cast(x, to=FLOAT))"))]


def test_check_prints_the_warning_and_goes_on():
    ran = CliRunner().invoke(program(), ["check", "Cast(x, to=FLOAT) => x", "--instances", "5"])
    assert "write float32 for FLOAT" in ran.stderr
    assert ran.exit_code == 1


def test_a_list_that_is_compared_with_a_number_gets_the_condition_that_works():
    body = "y = Slice(x, one, two, zero, one)"
    constants = "int64[1] zero = {0}; int64[1] one = {1}; int64[1] two = {2}"
    graph = from_proto(model("float[4] x", body, constants))

    def attempt(condition):
        equation = f"Slice(x, starts=_, ends=_, axes=_, steps=steps) => x if {condition}"
        return attempts(parse_equations(equation)[0], graph)[0]

    mended = "all(n > 0 for n in steps)"
    assert attempt("steps > 0").failure.text == f"steps is a list, [1]: write {mended}"
    assert attempt(mended).fired


def test_a_guard_of_several_lines_is_quoted_with_its_condition():
    miss = near_miss("drop_identity_transpose")
    failure = miss.attempt(RULES["drop_identity_transpose"], miss.load()).failure
    assert failure.source.code == "need(list(perm) == sorted(perm), ...)"
