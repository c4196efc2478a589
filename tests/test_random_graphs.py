"""Properties of the default rules on seeded random models. ONNXSTEP_THOROUGH=1 tries more."""

import os
import random
from functools import cache

import pytest

from engine import Stepper
from engine.files.load import from_proto
from engine.model.export import to_proto
from engine.stepping.run import Reason, run
from rules import select
from tests import random_graphs
from tests.random_graphs.compare import assert_facts_hold, assert_same_results

DEFAULT = select("default")
random_model = cache(random_graphs.random_model)
SEEDS = range(3000 if os.environ.get("ONNXSTEP_THOROUGH") else 70)
seeds = pytest.mark.parametrize("seed", SEEDS)


def open_stepper(model):
    return Stepper(from_proto(model), DEFAULT, check=False)


def places(stepper):
    return [match.place for match in stepper.matches()]


def take_matches_at_random(stepper, seed):
    choose = random.Random(seed).choice
    for _ in range(1000):
        assert not [str(each) for each in stepper.faults()]
        if not (matches := stepper.matches()):
            return
        stepper.apply(choose(matches))
        yield
    pytest.fail("the rules never come to an end")


@seeds
def test_default_keeps_the_results_and_leaves_nothing_to_do(seed):
    model, feeds = random_model(seed)
    stepper = open_stepper(model)
    assert run(stepper).reason is Reason.NOTHING_LEFT
    result = to_proto(stepper.graph)
    assert_same_results(model, result, feeds)
    assert places(open_stepper(result)) == []


@seeds
def test_any_order_keeps_the_results_and_the_agenda_misses_nothing(seed):
    model, feeds = random_model(seed)
    stepper = open_stepper(model)
    for _ in take_matches_at_random(stepper, seed):
        if stepper.current.number % 4 == seed % 4:
            assert places(stepper) == places(Stepper(stepper.graph, DEFAULT, check=False))
    assert_same_results(model, to_proto(stepper.graph), feeds)
    assert_facts_hold(stepper.graph, feeds)


@seeds
def test_going_back_and_replaying_give_the_same_bytes(seed):
    model, _ = random_model(seed)
    stepper, again = open_stepper(model), open_stepper(model)
    saved = [to_proto(stepper.graph).SerializeToString()]
    while match := stepper.next_match():
        stepper.apply(match)
        saved.append(to_proto(stepper.graph).SerializeToString())
    for step in random.Random(seed).sample(stepper.steps, len(stepper.steps)):
        stepper.goto(step)
        assert to_proto(stepper.graph).SerializeToString() == saved[step.number]
    run(again)
    assert to_proto(again.graph).SerializeToString() == saved[-1]


@seeds
def test_inferred_shapes_agree_with_real_ones(seed):
    model, feeds = random_model(seed)
    assert_facts_hold(from_proto(model), feeds)


def test_the_models_give_most_rules_something_to_do():
    fired, in_bodies = set(), set()
    for seed in SEEDS:
        stepper = open_stepper(random_model(seed)[0])
        fired.update(match.rule for match in stepper.matches())
        run(stepper)
        for step in stepper.steps[1:]:
            fired.add(step.origin.rule)
            if step.patch.scope.parent:
                in_bodies.add(step.origin.rule)
    # The models hold no attention, which has tests of its own.
    others = [rule for rule in DEFAULT if not rule.body.__module__.startswith("rules.attention")]
    assert len(fired) > 0.6 * len(others)
    assert len(in_bodies) > 15
