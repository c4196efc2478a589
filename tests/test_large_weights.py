"""Rewritten weights are kept once, and only by steps that were taken."""

import gc
import tracemalloc

import pytest

from engine import Stepper, Verdict
from engine.files.save import to_bytes
from rules import select
from tests.tiny_models import graph

WEIGHT_BYTES = 4 * 1024 * 1024


@pytest.fixture
def held_bytes():
    def held_by(action):
        before = tracemalloc.get_traced_memory()[0]
        action()
        gc.collect()
        return tracemalloc.get_traced_memory()[0] - before

    tracemalloc.start()
    yield held_by
    tracemalloc.stop()


def scaled_layer(check=False):
    body = "p = MatMul(x, w); s = Add(p, b); y = Mul(s, k)"
    layer = graph("float[2,1024] x", body, "float[1024,1024] w; float[1024] b; float[1024] k")
    return Stepper(layer, select("fuse_scale_into_matmul"), check=check)


def test_an_open_match_holds_no_weights(held_bytes):
    stepper = scaled_layer()
    assert held_bytes(stepper.matches) < WEIGHT_BYTES
    assert len(stepper.matches()) == 1


def test_a_step_holds_its_new_weights_once(held_bytes):
    stepper = scaled_layer()
    assert 1 <= held_bytes(lambda: stepper.apply(stepper.next_match())) / WEIGHT_BYTES < 2


def test_a_listed_match_gives_the_same_step_as_the_next_match():
    picked, following = scaled_layer(check=True), scaled_layer()
    step = picked.apply(picked.matches()[0])
    following.apply(following.next_match())
    assert step.verdict is Verdict.ROUNDING
    assert to_bytes(picked.graph) == to_bytes(following.graph)
    assert any("with one matrix, of shape" in check.text for check in step.origin.checks)
