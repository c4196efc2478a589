"""Large products are computed once, and the values that checks get are the same for it."""

import numpy as np
import pytest

from engine import Stepper, Verdict, limits, optimize
from engine.check import Activations, Case
from engine.check.cases import activations as activations_module
from engine.equation import parse_equations
from rules import select
from tests.tiny_models import graph

BODY = "a = Abs(x); p = MatMul(a, w); b = Neg(p); y = Neg(b)"


def large(inputs="float[N,512,1024] x", body=BODY, constants=""):
    return graph(inputs, body, f"float[1024,1024] w; {constants}")


@pytest.fixture
def computed(monkeypatch):
    """The ops that were run for activations."""
    ops, evaluate = [], activations_module.evaluate

    def noting(fragments, sets):
        ops.extend(node.op_type for node in fragments[0].nodes)
        return evaluate(fragments, sets)

    monkeypatch.setattr(activations_module, "evaluate", noting)
    return ops


def assert_true_to_the_model(stepper, name):
    for kept, case in zip(
        stepper.checker.activations, stepper.checker.baseline.input_sets, strict=True
    ):
        anew = Activations(stepper.graph, case, 0).get([name], stepper.graph.main)
        np.testing.assert_array_equal(kept.get([name], stepper.graph.main)[name], anew[name])


def test_a_check_gets_a_large_product_from_the_first_run(computed):
    stepper = Stepper(large(), select("default"))
    assert_true_to_the_model(stepper, "p")
    computed.clear()
    assert stepper.apply(stepper.next_match()).verdict is Verdict.IDENTICAL
    assert "MatMul" not in computed
    assert [len(each) for each in stepper.checker.baseline.expected] == [1, 1]


def test_products_are_not_sent_between_processes():
    stepper = Stepper(large(), select("default"))
    assert optimize(stepper).outputs.verdict is Verdict.IDENTICAL
    assert not stepper.checker.baseline.take_products(stepper.original)


def test_a_model_that_a_step_has_changed_gets_none_of_the_originals_products():
    wrong = Stepper(large(), parse_equations("Abs(x) => x"), check=False)
    step, stepper = wrong.apply(wrong.next_match()), Stepper(wrong.original.fork(), ())
    stepper.apply_patch(step.patch, step.origin, step.outcome)  # as a trace does
    assert_true_to_the_model(stepper, "p")


def test_nothing_is_kept_beyond_the_budget(monkeypatch):
    monkeypatch.setattr(limits, "ACTIVATION_BYTES", 2**20)
    stepper = Stepper(large(), ())
    assert stepper.checker.baseline.take_products(stepper.graph) == [{}, {}]


def test_inputs_are_still_found_if_the_first_guess_does_not_run():
    body = "p = MatMul(x, w); y = Gather(z, last)"
    made = large("float[1024,1024] x, float[L] z", body + "; q = Neg(p)", "int64 last = {40}")
    baseline = Stepper(made, ()).checker.baseline
    assert not baseline.failure and baseline.input_sets[0].dims["L"] > 40


@pytest.mark.parametrize(("budget", "again"), [(2**20, 0), (2**10, 20)])
def test_the_products_on_a_long_way_are_kept_while_they_fit(computed, budget, again):
    body = "; ".join(f"p{n} = MatMul(v{n}, w); v{n + 1} = Sin(p{n})" for n in range(40))
    chain = graph("float[1,512] v0", body, "float[512,512] w", outputs="v40")
    activations = Activations(chain, Case("", {"v0": np.ones((1, 512), np.float32)}), budget)
    activations.get(["v40"], chain.main)
    assert computed.count("MatMul") == 40
    activations.get(["v20"], chain.main)
    assert computed.count("MatMul") == 40 + again
