"""A model that crashes, hangs or eats memory costs a worker and nothing else."""

import numpy as np
import pytest

from engine import InputSettings, Stepper, Verdict, limits, optimize
from engine.files.save import to_bytes
from engine.runtime import POOL
from engine.stepping.run import Reason, run
from rules import select
from tests.tiny_models import graph

FOREVER = """i = Identity(x); y = Loop("", on, i) <
    body = b (int64 n, bool c, float v) => (bool d, float w) { d = Or(c, c) w = Sin(v) }>"""


def chain():
    layers = "".join(f"t{i} = Tanh(v{i}); v{i + 1} = Identity(t{i});" for i in range(6))
    return Stepper(graph("float[4] v0", layers + "y = Relu(v6)"), select("default"))


def assert_checks_still_work():
    assert optimize(chain()).outputs.verdict is Verdict.IDENTICAL


def test_a_model_that_kills_the_runtime_is_unchecked():
    model = graph("int32[1] a, int32[1] b", "d = Div(a, b); i = Identity(d); y = Neg(i)")
    given = {"a": np.int32([-(2**31)]), "b": np.int32([-1])}
    stepper = Stepper(model, select("default"), InputSettings(arrays=given))
    result = optimize(stepper)
    if result.outputs.verdict is Verdict.IDENTICAL:
        pytest.skip("this processor does not trap on INT_MIN / -1")
    assert stepper.current.verdict is Verdict.UNCHECKED
    assert "crashed" in stepper.current.outcome.reason
    assert_checks_still_work()


def test_a_model_that_loops_forever_is_unchecked(monkeypatch, one_process):
    stepper = Stepper(graph("float x", FOREVER, "bool on = {1}"), select("drop_identity"))
    assert_checks_still_work()  # so that the worker's time to start is not waited for
    with monkeypatch.context() as patched:
        patched.setattr(limits, "MODEL_SECONDS", 1.0)
        optimize(stepper)
    assert stepper.current.verdict is Verdict.UNCHECKED
    assert "took more than 1 s" in stepper.current.outcome.reason
    assert_checks_still_work()


def test_a_model_that_asks_for_a_terabyte_is_unchecked():
    body = "e = Expand(x, huge); i = Identity(e); y = ReduceMax(i)"
    model = graph("float x", body, "int64[2] huge = {1000000, 250000}")
    stepper = Stepper(model, select("default"))
    assert optimize(stepper).outputs.verdict is Verdict.UNCHECKED
    assert stepper.current.verdict is Verdict.UNCHECKED
    assert "memory" in stepper.current.outcome.reason
    assert_checks_still_work()


def test_killing_the_workers_during_a_run_loses_nothing():
    def kill_workers(step):
        for worker in POOL.idle if step.number in (2, 4) else ():
            worker.process.kill()

    calm, disturbed = chain(), chain()
    run(calm)
    assert run(disturbed, on_step=kill_workers).reason is Reason.NOTHING_LEFT
    assert [step.verdict for step in disturbed.steps] == [Verdict.IDENTICAL] * 7
    assert to_bytes(disturbed.graph) == to_bytes(calm.graph)
