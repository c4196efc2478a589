import random

import numpy as np
import pytest

from engine import InputSettings, Stepper, load
from engine.costs.branches import branch_ends, parting
from engine.costs.ledger import NO_FORMULA, NO_SHAPE, Cost, Ledger
from engine.files.load import from_proto, parse
from engine.model.export import to_proto
from engine.stepping.run import run
from onnxstep.samples import SAMPLES
from rules import select
from tests.tiny_models import model


def stepper_on(inputs, body, rules="default", constants="", check=False, **settings):
    header = '<ir_version: 9, opset_import: ["" : 18, "custom" : 1]>'
    text = f"{header} g ({inputs}) => (float[] y) {constants and f'<{constants}>'} {{ {body} }}"
    return Stepper(parse(text), select(rules), InputSettings(**settings), check)


def cost_of(stepper):
    """Counted afresh, on a copy of the model that has no history."""
    copy = Stepper(from_proto(to_proto(stepper.graph)), [], check=False)
    return Ledger(copy).cost(copy.current)


@pytest.mark.parametrize(
    ("inputs", "node", "flops", "floats_moved"),
    [
        ("float[2,3] a", "Relu(a)", 6, 12),
        ("float[2,3] a, float[3] b", "Add(a, b)", 6, 15),
        ("float[2,3] a", "Mul(a, a)", 6, 12),
        ("float[2,3] a", "Transpose(a)", 0, 12),
        ("float[2,3,4] a", "Flatten(a)", 0, 0),
        ("float[5,2,3] a, float[3,4] b", "MatMul(a, b)", 2 * 40 * 3, 30 + 12 + 40),
        ("float[3,2] a, float[3,4] b, float[4] c", "Gemm<transA=1>(a, b, c)", 48 + 8, 30),
        ("float[1,4,5,5] a, float[6,2,3,3] w", "Conv<group=2>(a, w)", 2 * 54 * 18, 100 + 108 + 54),
        ("float[1,2,3] a, float[2,4,2] w", "ConvTranspose<strides=[2]>(a, w)", 96, 6 + 16 + 24),
        ("float[1,1,4,4] a", "MaxPool<kernel_shape=[2,2], strides=[2,2]>(a)", 16, 20),
        ("float[2,3] a", "ReduceSum(a)", 6, 7),
        ("float[1000,8] a, int32[2] i", "Gather(a, i)", 0, 16 + 2 + 16),
        ("float[5,2,3] a, float[3,4] b", 'Einsum<equation="...ik,kj->...ij">(a, b)', 240, None),
    ],
)
def test_the_estimate_of_one_node(inputs, node, flops, floats_moved):
    cost = cost_of(stepper_on(inputs, f"y = {node}"))
    assert cost.flops == flops
    assert floats_moved is None or cost == Cost(1, 0, flops, 4 * floats_moved)


def test_dynamic_dims_get_the_sizes_of_the_input_settings():
    pool = "y = MaxPool<kernel_shape=[3], strides=[2]>(x)"
    stepper = stepper_on("float[N,1,T] x", pool, dims={"N": 5, "T": 10}, check=True)
    ledger = Ledger(stepper)
    assert ledger.sizes.of_inputs == {"N": 5, "T": 10}
    assert ledger.cost(stepper.current).flops == 5 * 4 * 3
    stepper.set_inputs(InputSettings(dims={"N": 1}))
    assert not ledger.is_for(stepper)


def test_what_cannot_be_estimated_is_named():
    body = "a = Relu(x)  b = custom.Magic(a)  y = Relu(b)"
    stepper = stepper_on("float[4] x", body)
    ledger = Ledger(stepper)
    assert ledger.cost(stepper.current) == Cost(nodes=3, flops=4, bytes_moved=32, unestimated=2)
    assert set(ledger.gaps(stepper.current)) == {
        (NO_SHAPE, "Relu"),
        (NO_FORMULA, "custom.Magic"),
    }


def test_dims_that_depend_on_the_data_are_taken_from_a_run_and_outlast_steps():
    body = "n = Neg(x)  m = Neg(n)  b = NonZero(m)  c = Cast<to=1>(b)  y = Relu(c)"
    stepper = stepper_on("float[5] x", body, arrays={"x": np.float32([1, 0, 2, 0, 3])})
    run(stepper)
    ledger = Ledger(stepper)
    costs = [ledger.cost(step) for step in stepper.timeline()]
    assert [(cost.flops, cost.unestimated) for cost in costs] == [(5 + 5 + 3, 0), (3, 0)]


def test_a_step_that_reveals_a_rank_changes_the_estimate_of_nodes_that_stay():
    body = "f = Ceil(c)  n = Cast<to=7>(f)  s = Tile(two, n)  e = Expand(x, s)  y = Relu(e)"
    constants = "float[1] c = {2.5}, int64[1] two = {2}"
    stepper = stepper_on("float[1] x", body, "fold_constants", constants)
    ledger = Ledger(stepper)
    assert (NO_SHAPE, "Relu") in ledger.gaps(stepper.current)
    run(stepper)
    assert (ledger.cost(stepper.current).flops, ledger.gaps(stepper.current)) == (8, {})


@pytest.mark.parametrize("sample", SAMPLES)
def test_following_patches_gives_what_counting_afresh_does(sample):
    rng = random.Random(sample)
    stepper = Stepper(load(SAMPLES[sample]), select("default,combine,lower"), check=False)
    counted = {stepper.current: cost_of(stepper)}
    for _ in range(20):
        if rng.random() < 0.2 or not stepper.matches():
            stepper.goto(rng.choice(stepper.steps))
        else:
            step = stepper.apply(rng.choice(stepper.matches()))
            counted[step] = cost_of(stepper)
    ledger = Ledger(stepper)
    version = stepper.graph.version
    for step in rng.sample(stepper.steps, len(stepper.steps)):
        assert ledger.cost(step) == counted[step]
        assert ledger.cost(step).nodes == step.node_count
    assert stepper.graph.version == version


def test_a_step_is_costed_from_its_patch_alone(monkeypatch):
    chain = " ".join(f"v{i + 1} = Relu(v{i})" for i in range(300))
    stepper = stepper_on("float[4] v0", f"{chain} n = Neg(v300)  m = Neg(n)  y = Tanh(m)")
    ledger, estimated = Ledger(stepper), []
    estimate = ledger._estimate
    monkeypatch.setattr(ledger, "_estimate", lambda node: estimated.append(node) or estimate(node))
    match = next(each for each in stepper.matches() if each.node.op_type == "Neg")
    assert ledger.change(stepper.apply(match)) == Cost(nodes=-2, flops=-8, bytes_moved=-64)
    assert len(estimated) < 5


def test_two_branches_are_listed_from_where_they_part():
    stepper = Stepper(load(SAMPLES["resnet_block"]), select("default"), check=False)
    shared = stepper.apply(stepper.matches()[0])
    left = stepper.apply(stepper.matches()[0])
    stepper.back()
    right = [stepper.apply(stepper.matches()[-1]) for _ in range(2)]
    assert branch_ends(stepper) == [left, right[-1]]
    assert parting(left, right[-1]) == (shared, [left], right)


def test_an_attention_costs_what_its_two_products_and_its_softmax_do():
    operands = "float[1,2,3,4] q, float[1,2,4,5] kt, float[1,2,5,6] v"
    body = "scores = MatMul(q, kt); weights = Softmax(scores); y = MatMul(weights, v)"
    stepper = Stepper(from_proto(model(operands, body, opset=23)), select("fuse_attention"))
    step, ledger = stepper.apply(stepper.next_match()), Ledger(stepper)
    assert ledger.cost(step).flops == ledger.cost(stepper.steps[0]).flops
