"""The search for the fastest model, with a stopwatch whose answers are set by each test."""

from collections import Counter

import pytest

import onnxstep
from engine import Stepper, Verdict
from engine.costs import NotTimed, Profile, Search, Stopwatch
from engine.files.load import from_proto
from engine.files.save import to_bytes
from engine.stepping import Fork, Timing, optimize
from engine.trace import identify, read_trace, replay, write_trace
from onnxstep.ui.state.source import Source
from onnxstep.ui.state.tab import Tab
from rules import select
from rules.catalogue import RULES
from rules.choices import CHOICES
from tests.test_kept_work import Server
from tests.tiny_models import model

BODY = "s = Sigmoid(x); h = Mul(x, s); a = MatMul(h, v); b = MatMul(h, w); y = Max(a, b)"
SWISH, PRODUCTS = "Swish as its parts", "parallel products as one"


def original():
    return model("float[N,4] x", BODY, "float[4,3] v; float[4,3] w", opset=24)


def ops(graph):
    return Counter(node.op_type for node in graph.walk() if not node.tensor)


@pytest.fixture
def prices(monkeypatch):
    """What each op costs. Any other costs 1."""
    costs = {}

    def seconds(step):
        return sum(costs.get(op, 1) * n for op, n in ops(Fork.at(step).graph).items())

    def compare(self, first, second, *_):
        return [Timing.of([[(seconds(first), seconds(second))] * 6] * 2)]

    def profile(self, step):
        nodes = [node for node in Fork.at(step).graph.walk() if not node.tensor]
        return Profile({node.id: costs.get(node.op_type, 1) / seconds(step) for node in nodes}, {})

    monkeypatch.setattr(Stopwatch, "compare", compare)
    monkeypatch.setattr(Stopwatch, "profile", profile)
    return costs


@pytest.mark.parametrize(
    ("costs", "kept", "left"),
    [
        ({"Split": 5}, [], {"Swish": 1, "MatMul": 2, "Max": 1}),
        ({"Swish": 9, "Split": 5}, [SWISH], {"Sigmoid": 1, "Mul": 1, "MatMul": 2, "Max": 1}),
        ({"MatMul": 9}, [PRODUCTS], {"Swish": 1, "MatMul": 1, "Split": 1, "Max": 1}),
        (
            {"Swish": 9, "MatMul": 9},
            [SWISH, PRODUCTS],
            {"Sigmoid": 1, "Mul": 1, "MatMul": 1, "Split": 1, "Max": 1},
        ),
    ],
)
def test_just_the_choices_that_are_faster_are_kept(prices, costs, kept, left):
    prices.update(costs)
    result = onnxstep.optimize(original(), fastest=True, strict=True)
    assert [trial.choice for trial in result.trials if trial.is_kept] == kept
    assert {SWISH, PRODUCTS} <= {trial.choice for trial in result.trials}
    assert ops(result.stepper.graph) == left and result.verdict.is_green
    assert all(step.verdict.is_green for step in result.stepper.steps)
    assert not result.stepper.matches() and result.stepper.timeline()[-1] is result.stepper.current


def test_a_choice_with_no_time_at_stake_is_not_tried(prices):
    prices["Max"] = 1000
    assert onnxstep.optimize(original(), fastest=True).trials == []


def test_a_forbidden_op_is_not_brought_in_for_speed(prices):
    prices["MatMul"] = 9
    assert "Split" not in ops(
        onnxstep.optimize(original(), fastest=True, forbid="Split").stepper.graph
    )


def test_a_trace_replays_the_result_and_the_trials_with_no_measuring(prices, tmp_path, monkeypatch):
    prices.update(Swish=9, Split=5)
    stepper, graph = onnxstep.optimize(original(), fastest=True).stepper, from_proto(original())
    write_trace(tmp_path / "t.json", stepper, identify(graph, "m"), RULES)
    monkeypatch.delattr(Stopwatch, "compare")
    again = replay(graph, read_trace(tmp_path / "t.json"), RULES)
    assert again.same_bytes and not again.problems and not again.stepper.matches()
    assert again.stepper.trials == stepper.trials


@pytest.mark.parametrize("questions", range(1, 12))
def test_a_search_that_is_stopped_ends_at_its_best_with_that_branchs_rules(prices, questions):
    prices.update(Swish=9, Split=5)
    stepper, asked = Stepper(from_proto(original()), select("default")), []
    start = optimize(stepper)
    search = Search(stepper, Stopwatch(stepper))
    search.should_stop = lambda: asked.append(1) or len(asked) > questions
    search.run(start, [each for each in CHOICES if each.name in (SWISH, PRODUCTS)])
    is_kept = any(trial.is_kept for trial in stepper.trials)
    assert ("Swish" in ops(stepper.graph)) != is_kept and "Split" not in ops(stepper.graph)
    assert not stepper.matches()


def test_a_branch_that_cannot_be_timed_is_not_kept(prices, monkeypatch):
    def refuse(*_):
        raise NotTimed("no kernel")

    stepper = Stepper(from_proto(original()), select("default"))
    start, saved = optimize(stepper), to_bytes(stepper.graph)
    monkeypatch.setattr(Stopwatch, "compare", refuse)
    Search(stepper, Stopwatch(stepper)).run(start, CHOICES)
    assert {(each.is_kept, each.problem) for each in stepper.trials} == {(False, "no kernel")}
    assert to_bytes(stepper.graph) == saved


def test_a_model_keeps_its_opset_if_onnxruntime_cannot_run_the_new_one():
    noisy = model("float[4] x", "n = RandomNormalLike<seed = 1.0>(x); y = Add(x, n)", opset=15)
    result = onnxstep.optimize(noisy, opset=24, fastest=True)
    assert result.stepper.graph.opset == 15 and result.verdict is Verdict.IDENTICAL
    assert [(each.choice, each.is_kept) for each in result.trials] == [("opset 24", False)]


def test_the_app_finds_the_same_model_and_kept_work_keeps_it(prices, tmp_path, app_options):
    prices.update(Swish=9, Split=5)
    server = Server(tmp_path / "kept")
    tab = Tab(server.workspace)
    shown = tab.load(Source("m.onnx", uploads={"m.onnx": original().SerializeToString()}))
    shown.start_search()
    shown.start_search()  # a second click
    shown.run.task.result()
    shown.catch_up()
    expected = onnxstep.optimize(original(), fastest=True)
    assert to_bytes(shown.stepper.graph) == to_bytes(expected.stepper.graph)
    assert shown.stepper.trials == expected.trials and "1 of 3 other forms" in shown.notice.text
    assert shown.measurements.of(shown.stepper.current).timings == expected.timings
    again = server.restarted().woken()
    assert to_bytes(again.stepper.graph) == to_bytes(shown.stepper.graph)
    assert again.stepper.trials == expected.trials and not again.stepper.matches()


@pytest.mark.parametrize(("second_look", "is_kept"), [(9, True), (10, False)])
def test_a_gain_that_may_be_noise_is_timed_again(prices, monkeypatch, second_look, is_kept):
    looks = iter([[9, 9, 9, 9, 11, 11], [second_look] * 6])
    stepper = Stepper(from_proto(original()), select("default"))
    monkeypatch.setattr(
        Stopwatch, "compare", lambda *_: [Timing.of([[(10, time) for time in next(looks)]] * 2)]
    )
    swish = [each for each in CHOICES if each.name == SWISH]
    Search(stepper, Stopwatch(stepper)).run(optimize(stepper), swish)
    assert [each.is_kept for each in stepper.trials] == [is_kept]
