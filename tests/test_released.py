"""What was written for a release, or by it, keeps working. Never make its files anew."""

import gzip
import json
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest

from engine import load
from engine.files.load import parse
from engine.trace import parse_trace, replay
from onnxstep.samples import SAMPLES
from onnxstep.ui.teaching.lesson_file import read_lesson
from onnxstep.ui.teaching.player import Player
from rules.catalogue import RULES
from tests.debugging import onnxstep
from tests.tiny_models import model

FOLDER = Path(__file__).with_name("released")


def stored(file):
    lines = gzip.decompress((FOLDER / file).read_bytes()).splitlines()
    return {row["name"]: row for row in map(json.loads, lines)}


TRACES, TRACES_2 = stored("traces_1.jsonl.gz"), stored("traces_2.jsonl.gz")
SAMPLE_FOLDER = SAMPLES["resnet_block"].parent


@pytest.mark.parametrize("name", TRACES)
def test_a_trace_of_version_1_opens_whole(name):
    """One for each rule's example, and two for each sample."""
    row = TRACES[name]
    graph = load(SAMPLES[row["sample"]]) if "sample" in row else parse(row["model"])
    trace = parse_trace(json.dumps(row["trace"]).encode())
    replayed = replay(graph, trace, RULES, check=False)
    assert len(replayed.stepper.steps) - 1 == len(trace.history) > 0
    assert (replayed.same_bytes, replayed.problems) == (True, [])


def int8_products_saturate():
    """On x86 without VNNI, where the traces were made, onnxruntime sums pairs in 16 bits."""
    pair = model("uint8[4,2] x", "y = MatMulInteger(x, w)", "int8[2,1] w = {127, 127}")
    session = ort.InferenceSession(pair.SerializeToString())
    return session.run(None, {"x": np.full((4, 2), 255, np.uint8)})[0].max() < 2 * 255 * 127


@pytest.mark.parametrize("name", TRACES_2)
def test_a_trace_of_version_2_opens_whole_with_its_verdicts(name):
    """Runs for each kind of target, and comparisons."""
    row = TRACES_2[name]
    graph = load(SAMPLE_FOLDER / row["file"]) if "file" in row else parse(row["model"])
    trace = parse_trace(json.dumps(row["trace"]).encode())
    replayed = replay(graph, trace, RULES)
    assert len(replayed.stepper.steps) - 1 == len(trace.history) > 0
    cured = (1, 3, 4) if name == "diff_int8" and not int8_products_saturate() else ()
    changes = [
        f"The verdict of step {number}, {replayed.stepper.steps[number].origin}, "
        "was differs and is now rounding."
        for number in cured
    ]
    assert (replayed.same_bytes, replayed.problems) == (True, changes)


def test_a_program(tmp_path):
    from engine import InputSettings, Stepper, Verdict, optimize, save
    from rules import select

    stepper = Stepper(load(SAMPLES["resnet_block"]), select("default"), InputSettings(seed=1))
    step = stepper.apply(stepper.matches()[0])
    assert str(step) == "step 1: fuse_pad_into_conv at stem_conv"
    assert stepper.back() and stepper.forward()
    assert optimize(stepper).outputs.verdict is Verdict.ROUNDING
    save(stepper.graph, tmp_path / "small.onnx")
    assert load(tmp_path / "small.onnx").node_count == stepper.graph.node_count


@pytest.mark.parametrize("file", ["rule_file.py", "equations.txt"])
def test_a_rule_file_with_every_flag(file, tmp_path):
    outputs = ("--trace", tmp_path / "t.json", "--report", tmp_path / "r.html")
    done = onnxstep(
        *("optimize", FOLDER / "model.onnxtxt", tmp_path / "o.onnx", *outputs),
        *("--rule-file", FOLDER / file, "--rules", "user", "--opset", 18),
        *("--input-shape", "x:2,3", "--stop-at", "differs"),
    )
    assert done.code == 0 and "Outputs: identical" in done.out
    assert [node.kind for node in load(tmp_path / "o.onnx").walk()] == ["Add"]


def test_a_lesson():
    lesson = read_lesson(FOLDER / "lesson.md")
    assert [len(part.choices) for part in lesson.parts] == [2]
    assert lesson.parts[0].choices[0].feedback == "Both signs are needed for that."
    assert Player(lesson).play(0, revealed=True).end.number == 1


@pytest.mark.parametrize("name", TRACES_2)
def test_steps_with_digests_of_the_first_release_keep_their_rules_and_stay_left_out(name):
    row = TRACES_2[name]
    graph = load(SAMPLE_FOLDER / row["file"]) if "file" in row else parse(row["model"])
    for step in (*row["trace"]["steps"], *row["trace"]["other_steps"]):
        step["left_out"] = True
    trace = parse_trace(json.dumps(row["trace"]).encode())
    stepper = replay(graph, trace, RULES, check=False).stepper
    for recorded, step in zip(trace.history, stepper.steps[1:], strict=True):
        assert bool(step.origin.rule) == bool(recorded.equation or recorded.rule in RULES)
        stepper.goto(step.parent)
        offered = [(each.rule.name, each.node.outputs) for each in stepper.matches()]
        assert (recorded.rule, step.origin.node.outputs) not in offered
