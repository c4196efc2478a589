"""Measured time. No clock is trusted here: only the shape of a result, and made-up samples."""

import json
import random
import subprocess
import sys
from contextlib import closing

import onnx
import onnxruntime as ort
import pytest

import onnxstep
from engine import BadInput, InputSettings, Stepper, load
from engine.costs import Stopwatch, stopwatch, timing_functions
from engine.costs.profile import Kernel, profile_of
from engine.costs.workloads import usual_workloads
from engine.files.load import from_proto, parse
from engine.files.save import to_bytes
from engine.stepping import Finding, Timing, is_faster, run
from onnxstep.samples import SAMPLES
from onnxstep.wording.leftovers import what_is_left
from onnxstep.wording.timing import time_line
from rules import select
from tests.tiny_models import model


def stepper_on(inputs, body, constants="", rules="default", **settings):
    graph = from_proto(model(inputs, body, constants))
    return Stepper(graph, select(rules), InputSettings(**settings))


def measured(stepper):
    with closing(Stopwatch(stepper)) as watch:
        return watch.measure(stepper.steps[0], stepper.current, seconds=0)


def command(*arguments):
    words = [sys.executable, "-m", "onnxstep", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=True)


def timing(*loads):
    return Timing.of([[(0.010, after / 1000) for after in each] for each in loads])


@pytest.mark.parametrize(
    ("loads", "line"),
    [
        ([[5] * 6] * 2, "10.0 ms -> 5.00 ms, 2.00x faster (1.98 to 2.02)"),
        ([[20] * 6] * 2, "10.0 ms -> 20.0 ms, 2.00x slower (1.98 to 2.02)"),
        ([[5] * 5 + [90]] * 2, "10.0 ms -> 5.00 ms, 2.00x faster (1.98 to 2.02)"),
        ([[5] * 4 + [20] * 2] * 2, "10.0 ms -> 5.00 ms, no measurable change (0.50 to 2.02)"),
        ([[9.95] * 60] * 6, "10.0 ms -> 9.95 ms, no measurable change (1.00 to 1.02)"),
        ([[9] * 60] * 5 + [[10] * 60], "10.0 ms -> 9.00 ms, no measurable change (0.99 to 1.12)"),
    ],
)
def test_luck_tiny_differences_and_one_lucky_load_are_no_finding(loads, line):
    assert time_line(timing(*loads)) == f"Time: {line}"


def test_noise_alone_is_seldom_a_finding_and_a_tenth_is_seldom_missed():
    rng = random.Random(0)

    def findings(factor):
        loads = (
            [[factor * rng.lognormvariate(0, 0.04) for _ in range(6)] for _ in range(2)]
            for _ in range(400)
        )
        return [timing(*each).finding for each in loads]

    assert findings(10).count(Finding.NO_CHANGE) >= 390
    assert findings(9).count(Finding.FASTER) >= 390


def test_a_decoder_is_faster_only_if_no_phase_is_slower():
    faster, same, slower = (timing([ms] * 6, [ms] * 6) for ms in (5, 10, 20))
    assert [is_faster(each) for each in ([faster, same], [faster, slower], [same], [])] == [
        True,
        False,
        False,
        False,
    ]


def test_the_models_take_turns_at_being_loaded_first_and_at_running_first(monkeypatch):
    loaded, ran = [], []
    monkeypatch.setattr(timing_functions, "_session", lambda path, _: loaded.append(path) or path)
    monkeypatch.setattr(timing_functions, "_sample", lambda m, *_: ran.append(m) or ord(m))
    (loads,) = timing_functions.time_models(["a", "b"], [{}], True, 1, 0, 6, least_speedup=0)
    assert "".join(loaded) == "abba" and "".join(ran).endswith("abba" * 3)
    assert loads == [[(ord("a"), ord("b"))] * 6] * 2


@pytest.mark.parametrize(("paths", "loads"), [("ab", 1), ("ba", 2)])
def test_a_trial_that_is_slower_at_first_sight_is_not_loaded_again(monkeypatch, paths, loads):
    monkeypatch.setattr(timing_functions, "_session", lambda path, _: path)
    monkeypatch.setattr(timing_functions, "_sample", lambda model, *_: ord(model))
    (found,) = timing_functions.time_models(list(paths), [{}], True, 1, 0, 6, least_speedup=1)
    assert len(found) == loads


@pytest.mark.parametrize("sample", ["transformer_layer", "resnet_block"])
def test_all_the_time_is_traced_to_nodes_and_the_stepper_stays(sample):
    stepper = Stepper(load(SAMPLES[sample]), select("default"))
    run(stepper)
    end, saved = stepper.current, to_bytes(stepper.graph)
    found = measured(stepper)
    (time,) = found.timings
    assert time.rounds >= 20 and 0 < time.low < time.speedup < time.high
    for profile, graph in ((found.before, stepper.original), (found.after, stepper.graph)):
        assert sum(profile.of_node.values()) == pytest.approx(1)
        assert set(profile.of_op) == {graph.nodes[id].kind for id in profile.of_node}
    assert set(found.before.carried_to(end).of_node) <= set(stepper.graph.nodes)
    assert (stepper.current, to_bytes(stepper.graph)) == (end, saved)


def test_a_fused_kernels_time_goes_to_its_product_or_else_to_all_its_nodes():
    header = '<ir_version: 9, opset_import: ["" : 18]> g (float[1,1,3] x, float[1,1,1] w) => (y)'
    body = "c = Conv(x, w) r = Relu(c) s = Sigmoid(r) y = Mul(r, s)"
    graph = parse(f"{header.replace('(y)', '(float[1,1,3] y)')} {{ {body} }}")
    node = onnx.helper.make_node
    nodes = [
        node("Cast", ["x"], ["added"], "extra"),
        node("FusedConv", ["added", "w"], ["r"], "one"),
        node("QuickGelu", ["r"], ["y"], "two"),
    ]
    kernels = [Kernel(n.name, n.op_type, time) for n, time in zip(nodes, (1, 5, 2), strict=True)]
    profile = profile_of(graph, onnx.GraphProto(node=nodes), kernels)
    assert profile.of_op == {"Conv": 0.75, "Sigmoid": 0.125, "Mul": 0.125}


def test_the_time_of_a_branch_counts_once():
    branches = "then_branch = a () => (float[4] p) { p = Exp(x) }, "
    branches += "else_branch = b () => (float[4] q) { q = Exp(x) }"
    stepper = stepper_on("float[4] x, bool c", f"y = If<{branches}>(c)")
    assert measured(stepper).before.of_op == {"Exp": 1}


@pytest.mark.parametrize(
    ("settings", "label"),
    [
        ({}, "N=1, H=224, W=224"),
        ({"dims": {"N": 4}}, "N=4, H=224, W=224"),
        ({"shapes": {"x": (2, 3, 9, 8)}}, "N=2, H=9, W=8"),
    ],
)
def test_a_model_is_timed_at_the_users_sizes_or_else_at_usual_ones(settings, label):
    stepper = stepper_on("float[N,3,H,W] x", "y = Relu(x)", **settings)
    assert measured(stepper).timings[0].inputs == label


def test_a_decoder_has_a_prefill_and_a_decode():
    stepper = stepper_on(
        "float[B,2,past,4] k, float[B,2,new,4] x", "r = Relu(x); y = Concat<axis = 2>(k, r)"
    )
    shapes = {w.phase: [v.shape[2] for v in w.feeds.values()] for w in usual_workloads(stepper)}
    assert shapes == {"prefill": [0, 128], "decode": [128, 1]}
    assert [each.phase for each in measured(stepper).timings] == ["prefill", "decode"]


def test_what_is_left_is_ranked_by_time_and_has_the_open_matches():
    body = "a = Neg(x); b = Neg(a); c = Relu(b); d = Relu(c); e = Relu(d); y = Relu(e)"
    stepper = stepper_on("float[4] x", body)
    for slow in ("Neg", "Relu"):
        ids = [node.id for node in stepper.graph.walk() if node.op_type == slow]
        profile = stopwatch.Profile(dict.fromkeys(ids, 1 / len(ids)), {})
        first = what_is_left(stepper, (), profile)[0]
        assert first.is_open and first.nodes[0].op_type == slow


def test_a_model_that_does_not_run_cannot_be_timed():
    header = '<ir_version: 9, opset_import: ["" : 18, "custom" : 1]>'
    graph = parse(header + "g (float[4] x) => (float[4] y) { y = custom.Magic(x) }")
    with pytest.raises(BadInput, match="cannot be run"):
        measured(Stepper(graph, []))


def test_a_killed_timing_worker_is_replaced():
    stopwatch.POOL.warm_up()
    stopwatch.POOL.idle[0].stop()
    assert len(measured(stepper_on("float[4] x", "y = Relu(x)")).timings) == 1


def test_the_commands_end_with_the_time_and_write_the_same_bytes(tmp_path):
    source, plain, timed = SAMPLES["resnet_block"], tmp_path / "a.onnx", tmp_path / "b.onnx"
    assert "time" not in json.loads(command("optimize", source, plain, "--json").stdout)
    page = tmp_path / "report.html"
    lines = command("optimize", source, timed, "--measure", "--report", page).stdout.splitlines()
    assert lines[-1].startswith("Time: ") and plain.read_bytes() == timed.read_bytes()
    assert "By op" in page.read_text()
    time = json.loads(command("diff", source, plain, "--measure", "--json").stdout)["time"]
    assert time["low"] < time["speedup"] < time["high"]
    assert time["before_ms"] / time["after_ms"] == pytest.approx(time["speedup"])
    assert onnxstep.optimize(source).time is None


def test_both_models_draw_the_same_random_numbers(monkeypatch):
    draws = []

    def call(self, function, paths, input_sets, *_):
        draws.extend(ort.InferenceSession(path).run(None, input_sets[0])[0] for path in paths)
        return [[[(1, 1)] * 6] * 2]

    monkeypatch.setattr(Stopwatch, "_call", call)
    stepper = stepper_on("float[4] x", "a = Identity(x); n = RandomNormalLike(a); y = Add(n, x)")
    run(stepper)
    with closing(Stopwatch(stepper)) as watch:
        watch.compare(stepper.steps[0], stepper.current)
    assert stepper.current.number == 1 and draws[0].tolist() == draws[1].tolist()
