"""Rewriting inside the bodies of If, Loop and Scan, and across their edges."""

import pytest

from tests.tiny_models import model, ops_after

INPUTS = "float[N,3] x, bool flag"
CONSTANTS = "int64 trips = {2}; bool yes = {1}; float one = {1}; float[3] k; int64[1] open = {-1}"


def branch(body, condition="flag", result="y", tag=""):
    """Each of these runs `body`, which reads `v` and makes `r`."""
    return f"""{result} = If({condition}) <
        then_branch = a () => (float[] r{tag}) {{ {"" if tag else "v = Sin(x)"} {body} }},
        else_branch = b () => (float[] other{tag}) {{ other{tag} = Cos(x) }}>"""


def loop(body):
    return f"""y = Loop(trips, yes, x) <
        body = a (int64 i, bool go, float[] v) => (bool on, float[] r)
        {{ on = Identity(go) {body} }}>"""


def scan(body):
    return f"""stack = Unsqueeze(x, open)
        y = Scan(stack) <num_scan_inputs = 1, scan_input_axes = [2],
                         body = a (float[N,3] v) => (float[] r) {{ {body} }}>"""


def ops_after_default(body, outputs="y"):
    original = model(INPUTS, body, CONSTANTS, outputs)
    for output in original.graph.output:
        output.type.tensor_type.shape.SetInParent()
        rank = 3 if "Scan" in body and output.name == "y" else 2
        del output.type.tensor_type.shape.dim[:]
        for _ in range(rank):
            output.type.tensor_type.shape.dim.add()
    return ops_after(original, "default")


@pytest.mark.parametrize("owner", [branch, loop, scan])
@pytest.mark.parametrize(
    ("body", "gone"),
    [
        ("t = Transpose(v); e = Abs(t); r = Transpose(e)", "Transpose"),
        ("m = Mul(v, one); r = Tanh(m)", "Mul"),
        ("r = Mul(v, one)", "Mul"),
        ("r = Mul(x, one)", "Mul"),
        ("n = Exp(k); r = Add(v, n)", "Exp"),
        ("unread = Exp(v); r = Tanh(v)", "Exp"),
        ("s = Shape(v); same = Reshape(v, s); r = Tanh(same)", "Reshape"),
    ],
)
def test_rules_fire_inside_a_body(owner, body, gone):
    assert ops_after_default(owner(body))[gone] == 0


@pytest.mark.parametrize("owner", [branch, loop, scan])
def test_an_outer_value_that_only_a_body_reads_stays_and_follows_renames(owner):
    counts = ops_after_default(f"e = Exp(x); same = Mul(e, one); {owner('r = Add(v, same)')}")
    assert (counts["Exp"], counts["Mul"]) == (1, 0)


@pytest.mark.parametrize("owner", [branch, loop, scan])
def test_a_body_reuses_an_earlier_outer_value_but_not_the_reverse(owner):
    inner = owner("again = Exp(x); r = Add(v, again)")
    assert ops_after_default(f"z = Exp(x); {inner}", "y z")["Exp"] == 1
    assert ops_after_default(f"{inner}; z = Exp(x)", "y z")["Exp"] == 2


def test_a_shape_that_grows_in_a_loop_is_not_taken_from_the_first_iteration():
    body = """s = Shape(v); width = Gather(s, open); f = Cast<to = 1>(width); m = Mul(v, f)
        r = Concat<axis = 1>(m, x)"""
    assert ops_after_default(loop(body))["Shape"] == 1


def test_a_constant_start_value_is_not_constant_in_a_loop():
    body = loop("r = Add(v, v)").replace("y = Loop(trips, yes, x)", "z = Loop(trips, flag, k)")
    assert ops_after_default(f"{body}; y = Add(x, z)")["Add"] == 2


def test_a_constant_if_is_inlined_in_a_body_and_around_one():
    inner = branch("r2 = Exp(v)", condition="yes", result="r", tag="2")
    assert ops_after_default(loop(inner))["If"] == 0
    inner = branch("r2 = Exp(v)", result="r", tag="2")
    assert ops_after_default(branch(inner, condition="yes"))["If"] == 1


def test_inlined_branches_may_use_the_same_names():
    first, second = branch("r = Exp(v)", "yes", "z"), branch("r = Add(v, z)", "yes")
    counts = ops_after_default(f"{first}; {second}")
    assert (counts["If"], counts["Sin"]) == (0, 1)


def test_a_loop_that_reads_only_constants_folds_and_one_that_reads_an_input_does_not():
    for operand, loops in (("one", 0), ("x", 1)):
        body = loop(f"r = Add(v, {operand})").replace(
            "y = Loop(trips, yes, x)", "z = Loop(trips, yes, k)"
        )
        assert ops_after_default(f"{body}; y = Add(x, z)")["Loop"] == loops
