"""A patch is valid or refused, and a refusal leaves the graph as it was."""

import sys

import numpy as np
import pytest

from engine import Stepper, op, rule
from engine.files.load import from_proto
from engine.model.export import to_proto
from tests import judge
from tests.tiny_models import graph, model, ops_after


def saved(of):
    return to_proto(of).SerializeToString()


def attempt(a_rule, in_graph):
    before = saved(in_graph)
    result = a_rule.attempt(in_graph, in_graph.producer("y"))
    assert saved(in_graph) == before
    return result


@pytest.mark.parametrize(
    ("replacement", "message"),
    [
        (lambda x: None, "returned nothing"),
        (lambda x: {}, "is not a"),
        (lambda x: op.Rellu(x), "Did you mean Relu"),
        (lambda x: op.Add(x), "Add cannot take 1 inputs"),
        (lambda x: op.Concat(x, x), "needs the attribute axis"),
        (lambda x: op.Relu(x, slope=1), "has no attribute or input slope"),
        (lambda x: op.Cast(x, to=np.int32), "y is float32, but its replacement is int32"),
        (lambda x: op.Add(x, op.Cast(x, to=np.float16)), "both float32 and float16"),
        (lambda x: op.Add(x, np.ones(5)), "do not broadcast"),
        (lambda x: op.Transpose(x, perm=[0, 0]), "no permutation"),
        (lambda x: op.Reshape(x, [7]), "cannot be reshaped"),
        (lambda x: 1 / 0, "ZeroDivisionError"),
        (lambda x, y: op.Abs(y), "which it replaces: that is a cycle"),
        (lambda x, y: [x, op.Abs(x)], "returned 2 values, not 1"),
        (lambda x, y: sys.exit(0), "called exit()"),
        (lambda x, y: op.Reshape(x, [2, 3, 0]), "the 0 at axis 2 copies a dim that [2, 3] does"),
    ],
)
def test_an_invalid_replacement_is_the_rules_fault(replacement, message):
    found = attempt(rule("y = Relu(x)")(replacement), graph("float[2,3] x", "y = Relu(x)"))
    assert found.is_error
    assert message in found.failure.text
    assert found.failure.source.file == __file__


@pytest.mark.parametrize(
    ("replacement", "message"),
    [
        (lambda x, y: op.Gelu(x), "Gelu needs opset 20"),
        (lambda x, y: op.Not(x), "Not does not take float16"),
        (lambda x, y: op.Mul(x, 1e6), "would overflow float16"),
        (lambda x, y: op.Reshape(x, list(x.shape)), "not known before the model runs"),
        (lambda x, y: y, "what is there already"),
    ],
)
def test_a_replacement_that_does_not_suit_this_model_is_a_near_miss(replacement, message):
    found = attempt(rule("y = Relu(x)")(replacement), graph("float16[N,3] x", "y = Relu(x)"))
    assert not found.fired and not found.is_error
    assert message in found.failure.text


@pytest.mark.parametrize(
    ("more", "outputs", "message"),
    [("", "y a", 'also the graph output "a"'), ("z = Exp(a)", "y z", "also read by z")],
)
def test_a_fusion_names_what_keeps_its_intermediate(more, outputs, message):
    shared = graph("float[2] x", f"a = Neg(x); y = Abs(a); {more}", outputs=outputs)
    failure = attempt(rule("y = Abs(Neg(x))")(lambda x: op.Abs(x)), shared).failure
    assert message in failure.text
    assert failure.node is shared.producer("a")
    patch = attempt(rule("y = Abs(Neg(x))", bypass=True)(lambda x: op.Abs(x)), shared).patch
    assert [node.op_type for node in patch.removed] == ["Abs"]


def test_a_node_with_another_output_in_use_stays():
    masked = graph("float[2] x", "y, mask = Dropout(x)", outputs="y mask")
    found = attempt(rule("y = Dropout(x)")(lambda x: op.Identity(x)), masked)
    assert "its output mask" in found.failure.text


BOTH_AT_ONCE = rule("y = Add(x, a); z = Add(x, b)")(
    lambda x, a, b: [op.Sum(x, a), op.Sum(op.Sum(x, b), op.Sub(a, a))]
)


def test_results_that_feed_each_other_would_make_a_cycle():
    chained = graph(
        "float[2] x, float[2] a", "y = Add(x, a); b = Exp(y); z = Add(x, b)", outputs="z"
    )
    assert "cycle" in attempt(BOTH_AT_ONCE, chained).failure.text


def test_early_readers_move_behind_a_replacement_that_needs_a_later_value():
    body = "y = Add(x, a); early = Exp(y); b = Neg(a); z = Add(x, b)"
    original = model("float[2] x, float[2] a", body, outputs="early z")
    stepper = Stepper(from_proto(original), [BOTH_AT_ONCE], check=False)
    before = saved(stepper.graph)
    stepper.apply(stepper.next_match())
    assert judge.compare(original, to_proto(stepper.graph)) is None
    stepper.back()
    assert saved(stepper.graph) == before


@pytest.mark.parametrize(
    ("body", "outputs", "identities"),
    [
        ("a = Exp(x); y = Identity(a)", "y", 0),
        ("a = Exp(x); y = Identity(a)", "y a", 1),
        ("y = Exp(x); z = Exp(x)", "y z", 1),
        ("a = Neg(x); y = Neg(a)", "y", 1),
        ("a = Exp(x); y = Identity(a); z = Identity(a)", "y z", 1),
    ],
)
def test_outputs_keep_their_names_with_as_few_identities_as_that_takes(body, outputs, identities):
    assert (
        ops_after(model("float[N] x", body, outputs=outputs), "default")["Identity"] == identities
    )


def test_what_a_patch_leaves_dead_goes_with_it_but_an_unknown_op_stays():
    body = "u = custom.Log(x); a = Add(u, k); b = Exp(a); y = Max(x, b)"
    patch = attempt(
        rule("y = Max(x, Exp(_))")(lambda x: op.Abs(x)), graph("float[2] x", body, "float[2] k")
    ).patch
    assert {node.outputs[0] for node in patch.removed} == {"y", "b", "a", "k"}


@pytest.mark.parametrize("opset", [9, 11, 13, 18])
def test_one_replacement_serves_every_opset(opset):
    def halves(x):
        padded = op.Slice(op.Pad(x, pads=[1, 0]), starts=[1], ends=[5], steps=[1])
        return op.Clip(op.Concat(*op.Split(padded, split=[1, 3]), axis=0), min=0)

    original = model("float[4] x", "y = Relu(x)", opset=opset)
    stepper = Stepper(from_proto(original), [rule("y = Relu(x)")(halves)], check=False)
    stepper.apply(stepper.next_match())
    assert judge.compare(original, to_proto(stepper.graph)) is None
