"""Verdicts: no green without evidence."""

import io

import numpy as np
import onnx
import pytest

from engine import BadInput, InputSettings, Stepper, Verdict, limits, op, optimize, rule
from engine.check import Case, compare
from engine.check.inputs.files import read_npz
from engine.stepping.blame import blame, error_growth
from engine.stepping.run import Reason, run
from rules import select
from tests.tiny_models import graph


@rule("Sub(a, b)")
def swap_sub(a, b):
    return op.Add(b, op.Neg(a))


@rule("Add(x, const(c))")
def drop_any_shift(x):
    return x


def first_step(model, rules, **settings):
    chosen = select(rules) if isinstance(rules, str) else [rules]
    stepper = Stepper(model, chosen, InputSettings(**settings))
    return stepper.apply(stepper.next_match())


def test_a_wrong_rule_differs_and_shows_its_worst_element():
    given = {"a": np.float32([1, 5, 2]), "b": np.float32([1, 1, 1])}
    step = first_step(graph("float[3] a, float[3] b", "y = Sub(a, b)"), swap_sub, arrays=given)
    worst = step.outcome.worst
    assert step.verdict is Verdict.DIFFERS
    assert (worst.worst_index, worst.worst_before, worst.worst_after) == ((1,), 4, -4)
    assert (worst.max_abs, worst.max_rel) == (8, 2)
    assert dict(worst.histogram) == {None: 1, 0: 2}


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([np.nan, np.inf, 0.0], [np.nan, np.inf, -0.0], "identical"),
        ([1.0, 1e-9], [1.000001, 2e-9], "rounding"),
        ([1.0, 0.0], [1.001, 0.0], "differs"),
        ([1e-6, 0.0], [1.1e-6, 0.0], "differs"),  # the tolerance follows the tensor's scale
        ([-1e9, 1.0], [-1e9, 2.0], "differs"),  # and an attention mask does not widen it
        ([1.0, np.inf], [1.0, -np.inf], "differs"),
        ([1.0, 2.0], [1.0, np.nan], "differs"),
        ([1.0, 1.0], [[1.0, 1.0]], "differs"),
    ],
)
def test_floats_are_compared_by_the_stated_tolerance(before, after, verdict):
    assert compare("v", Case("set", {}), np.float32(before), np.float32(after)).verdict == verdict


def test_integers_and_types_must_be_equal():
    assert (
        compare("v", Case("set", {}), np.int64([2**60]), np.int64([2**60 + 1])).verdict == "differs"
    )
    assert compare("v", Case("set", {}), np.float32([1]), np.float64([1])).verdict == "differs"


def test_a_probe_finds_what_real_values_hide():
    step = first_step(graph("float[4] x", "y = Add(x, c)", "float c = {1e-12}"), drop_any_shift)
    assert step.verdict is Verdict.DIFFERS
    assert "probe: zeros" in step.outcome.reason


def test_a_rewrite_that_is_right_at_one_size_only_differs():
    @rule("ReduceSum(x, axes=axes)")
    def one_row(x):
        return x

    model = graph("float[N,3] x", "y = ReduceSum(x, axes)", "int64[1] axes = {0}")
    assert first_step(model, one_row).verdict is Verdict.DIFFERS


def test_an_overflow_between_two_float16_nodes_is_seen():
    @rule("Div(Div(x, const(a)), const(b))")
    def there_and_back(x, a):
        return op.Div(op.Mul(x, np.float16(30_000)), np.float16(30_000))

    one = "float16 one = {15360}"
    model = graph("float16[64] x", "a = Div(x, one); y = Div(a, one)", one)
    assert first_step(model, there_and_back).verdict is Verdict.DIFFERS


def test_a_branch_that_is_never_taken_is_unchecked():
    body = """c = Less(x, x); y = If(c) <
        then_branch = t () => (float[1] p) { s = Sub(x, z) p = Relu(s) },
        else_branch = e () => (float[1] q) { q = Neg(x) }>"""
    step = first_step(graph("float[1] x, float[1] z", body), swap_sub)
    assert (step.verdict, step.outcome.reason) == ("unchecked", "the branch is never taken")


@pytest.mark.parametrize("wrong", ["then_branch", "else_branch"])
def test_both_branches_of_a_flag_are_reached(wrong):
    (other,) = {"then_branch", "else_branch"} - {wrong}
    body = f"""y = If(c) <
        {wrong} = t () => (float[2] p) {{ s = Sub(x, z) p = Tanh(s) }},
        {other} = e () => (float[2] q) {{ q = Neg(x) }}>"""
    step = first_step(graph("float[2] x, float[2] z, bool c", body), swap_sub)
    assert step.verdict is Verdict.DIFFERS


def test_a_step_in_a_loop_is_checked_on_carried_values():
    body = """y = Loop(n, on, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) {
        d = Identity(c) s = Sub(v, z) w = Tanh(s) }>"""
    model = graph("float[2] x, float[2] z", body, "int64 n = {3}; bool on = {1}")
    assert first_step(model, swap_sub).verdict is Verdict.DIFFERS


def test_steps_after_a_random_op_are_checked_and_steps_on_it_are_not():
    @rule("RandomNormalLike(x)")
    def no_noise(x):
        return x

    text = "r = RandomNormalLike(x); y = Sub(r, x)"
    assert first_step(graph("float[4] x", text), swap_sub).verdict is Verdict.DIFFERS
    assert "random op" in first_step(graph("float[4] x", text), no_noise).outcome.reason


def test_a_missing_kernel_falls_to_the_reference_and_says_so():
    body = "c = Conv(x, w); y = Add(c, b)"
    model = graph("double[1,1,4] x", body, "double[1,1,2] w = {0.3, 0.7}; double b = {0.1}")
    step = first_step(model, "fuse_shift_into_conv")
    assert step.verdict in (Verdict.IDENTICAL, Verdict.ROUNDING)
    assert "onnx.reference" in step.outcome.reason


def test_a_sound_step_is_not_blamed_for_a_fault_of_the_reference():
    body = "c = Conv(x, w); y = BatchNormalization(c, k, k, k, k)"
    weights = "double[1,1,2] w = {0.3, 0.7}; double[1] k = {2}"
    stepper = Stepper(graph("double[2,1,4] x", body, weights, opset=11), select("fuse"))
    result = optimize(stepper)
    assert (stepper.graph.node_count, result.left_out) == (1, [])
    assert (stepper.current.verdict, result.outputs.verdict) == ("unchecked", "unchecked")


def test_a_model_that_cannot_run_still_steps_and_says_why():
    body = "a = Identity(x); m = custom.Mystery(a); b = Identity(m); c = Neg(b); y = Cast<to=1>(c)"
    stepper = Stepper(graph("float[2] x", body), select("drop_identity"))
    result = optimize(stepper)
    assert [step.verdict for step in stepper.steps[1:]] == ["identical", "unchecked"]
    assert result.outputs.verdict is Verdict.UNCHECKED
    assert "Mystery" in result.outputs.reason


def test_an_opset_newer_than_the_runtime_is_named():
    newest = onnx.defs.onnx_opset_version()
    problem = Stepper(graph("float x", "y = Relu(x)", opset=newest), []).checker.baseline.problem
    if not problem:
        pytest.skip("this onnxruntime runs onnx's newest opset")
    assert problem.startswith(f"The model cannot be run: opset {newest} is newer than onnxruntime")
    assert "Tried" not in problem


def test_inputs_that_run_are_found():
    body = "e = Gather(table, ids); r = Reshape(x, shape); s = ReduceSum(e); y = Add(r, s)"
    model = graph("int64[N] ids, float[1,L] x", body, "float[2,3] table; int64[1] shape = {576}")
    baseline = Stepper(model, []).checker.baseline
    assert not baseline.problem
    assert {each.values["x"].shape for each in baseline.input_sets} == {(1, 576)}


def test_when_no_guess_runs_the_user_is_told_what_to_set_and_can():
    body = "i = Identity(x); y = Reshape(i, shape)"
    model = graph("float[L] x", body, "int64[2] shape = {-1, 1234}")
    stepper = Stepper(model, select("drop_identity"))
    run(stepper)
    assert (
        "L=2 is set by --input-shape x:2. It runs with --input-shape x:1234."
        in stepper.check_outputs().reason
    )
    stepper.set_inputs(InputSettings(dims={"L": 1234}))
    assert stepper.check_outputs().verdict is Verdict.IDENTICAL


def test_activations_over_the_budget_are_computed_again(monkeypatch):
    monkeypatch.setattr(limits, "ACTIVATION_BYTES", 20_000)
    layers = "".join(f"t{i} = Tanh(v{i}); v{i + 1} = Identity(t{i});" for i in range(20))
    model = graph("float[1000] v0", layers + "s = Sub(v20, v1); y = Relu(s)")
    stepper = Stepper(model, [*select("drop_identity"), swap_sub])
    assert run(stepper).reason is Reason.DIFFERS
    assert [step.verdict for step in stepper.steps[1:]] == ["identical"] * 20 + ["differs"]
    assert all(len(each.known) <= 3 for each in stepper.checker.activations)


def test_a_flat_output_is_warned_of():
    model = graph("float[16] x", "y = Mul(x, c)", "float c = {1e-12}")
    assert "is flat" in Stepper(model, []).checker.baseline.warnings[0]


def test_an_output_that_rounding_scrambles_is_neither_green_nor_blamed():
    body = "a = Mul(x, p); b = Mul(a, q); y = Sin(b)"
    model = graph("float[64] x", body, "float p = {12345.7}; float q = {98765.3}")

    @rule("Mul(Mul(x, const(p)), const(q))")
    def one_factor(x, p, q):
        return op.Mul(x, p * q)

    stepper = Stepper(model, [one_factor])
    result = optimize(stepper)
    assert (stepper.current.verdict, result.left_out) == (Verdict.ROUNDING, [])
    assert result.outputs.verdict is Verdict.UNCHECKED
    assert "too sensitive" in result.outputs.reason


def test_the_step_that_broke_the_outputs_is_found_by_bisection():
    body = """a = Abs(x); i = Identity(a); f = Floor(i); n = Neg(f); s = Add(n, zero)
        j = Identity(s); r = Reciprocal(j); y = Tanh(r)"""
    rules = select("drop_identity,drop_neutral_operand")
    stepper = Stepper(graph("float[N,8] x", body, "float zero = {0}"), rules)
    assert run(stepper).reason is Reason.NOTHING_LEFT
    culprit = blame(stepper)
    assert (culprit.number, culprit.verdict) == (2, Verdict.IDENTICAL)
    assert culprit.blame.verdict is Verdict.DIFFERS
    assert stepper.current.number == 3
    growth = {node.op_type: each.max_abs for node, each in error_growth(stepper, culprit)}
    assert (growth["Add"], growth["Reciprocal"], growth["Tanh"]) == (0, np.inf, 2)


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    file.seek(0)
    return file


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (npz(z=np.ones((2, 3), np.float32)), 'no input "z". Its inputs are: x'),
        (npz(x=np.ones((2, 4), np.float32)), r"shape \[N, 3\], not \[2, 4\]"),
        (npz(x=np.full((2, 3), 1e300)), "is float64, and holds 1e.300, which does not fit"),
        (npz(x=np.array([{}])), "plain arrays"),
        (npz(), "no arrays"),
        (io.BytesIO(b"x,y\n1,2"), "not an .npz"),
    ],
)
def test_a_wrong_npz_names_its_fault(file, cause):
    with pytest.raises(BadInput, match=cause):
        Stepper(graph("float[N,3] x", "y = Relu(x)"), [], InputSettings(arrays=read_npz(file)))
