"""A history has the same verdicts, culprit and cure, wherever it is shown."""

import html
import json
import re
from dataclasses import replace
from typing import NamedTuple

import onnx.parser
import pytest

import onnxstep as api
from engine import InputSettings, trace
from engine.mending import effects, mend
from engine.stepping import Target, culprit
from onnxstep.markup.comparison import summary
from onnxstep.samples import PAIRS, SAMPLES
from onnxstep.ui.panels.blame import _diagnose
from onnxstep.ui.state import exports, source
from onnxstep.ui.state.comparing import Comparing
from onnxstep.ui.state.traces import reopened
from onnxstep.wording.comparing import as_json
from tests.debugging import NEGATIVE_ZERO, onnxstep
from tests.tabs import run_to_the_end, tab_on, type_in

pytestmark = pytest.mark.usefixtures("app_options")

TANH = "soft: Tanh(x) => Softsign(x)"
MODEL = """<ir_version: 8, opset_import: ["" : 17]>
g (float[N,4] x) => (float[N,4] y) { a = Identity(x) b = Tanh(a) y = Identity(b) }"""
COMPARISONS = {
    "exact": (PAIRS["wrong_fusion"].a, "onnxruntime", "differs"),
    "float16": (SAMPLES["resnet_block"], "float16", "rounding"),
    "float16 overflow": (PAIRS["float16_overflow"].a, "float16", "differs"),
    "int8": (PAIRS["int8_outlier"].a, "int8", "differs"),
}


class Answer(NamedTuple):
    steps: list[str]
    outputs: str
    culprit: int | None
    cure: list[str]


def of_json(found):
    steps = [each["verdict"] for each in found["steps"]]
    return Answer(steps, found["outputs"]["verdict"], found["culprit"], found["passes_at_fault"])


def of_history(stepper, cure=()):
    first = culprit(stepper)
    steps = [step.verdict for step in stepper.current.path()[1:]]
    return Answer(steps, stepper.check_outputs().verdict, first and first.number, list(cure))


def of_what_broke_it(model):
    found = _diagnose(model, model.stepper.current)
    cure = model.comparison.passes_at_fault if model.comparison else []
    steps = [step.verdict for step in model.stepper.current.path()[1:]]
    return Answer(steps, found.outputs.verdict, found.culprit and found.culprit.number, cure)


def of_page(page, steps):
    """From the summary's words."""
    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
    outputs = re.search(r"(The outputs|original model's) \W* ?(\w+)", text)[2]
    first = re.search(r"first step at fault is step (\d+)", text)
    cure = re.search(r"disabled_optimizers=(\[.*?\])", text)
    return Answer(steps, outputs, first and int(first[1]), json.loads(cure[1]) if cure else [])


def of_report(path):
    page = path.read_text("utf-8")
    return of_page(page, re.findall(r'class="rule">[^<]*</span><span class="mark (\w+)', page))


def reopen(path, model_path):
    return reopened(trace.read_trace(path), source.from_path(model_path), (), lambda *_: None)[0]


@pytest.mark.parametrize("name", COMPARISONS)
def test_a_comparison(name, tmp_path):
    path, tool, verdict = COMPARISONS[name]
    files = ("--trace", tmp_path / "t.json", "--report", tmp_path / "r.html")
    printed = json.loads(onnxstep("diff", path, "--through", tool, "--json", *files).out)
    expected = of_json(printed)
    assert printed["verdict"] == verdict and bool(expected.culprit) == (verdict == "differs")
    assert bool(expected.cure) == (name == "exact")
    assert api.diff(path, through=tool).to_json() == printed
    assert of_report(tmp_path / "r.html") == expected

    tab = tab_on()
    Comparing(tab, source.from_path(path), tool).task.result()
    (fresh,) = (each for each in tab.workspace.models if each.comparison)
    from_the_app = exports.write_trace(fresh, tmp_path)
    for model in (fresh, reopen(tmp_path / "t.json", path), reopen(from_the_app, path)):
        found = model.comparison
        assert of_page(summary(found), [each.verdict for each in found.findings]) == expected
        assert as_json(found, effects(found)) == printed
        assert of_what_broke_it(model) == expected
        assert of_report(exports.write_report(model, found.last.id, tmp_path)) == expected
        model.set_inputs(InputSettings())
        assert of_what_broke_it(model) == expected


def test_an_approximate_run(tmp_path):
    (path := tmp_path / "m.onnxtxt").write_text(MODEL)
    (tmp_path / "soft.txt").write_text(TANH)
    files = ("--trace", tmp_path / "t.json", "--report", tmp_path / "r.html")
    flags = ("--rule-file", tmp_path / "soft.txt", "--approximate", "soft", "--json", *files)
    printed = json.loads(onnxstep("optimize", path, tmp_path / "o.onnx", *flags).out)
    expected = Answer(["identical", "unchecked", "identical"], "unchecked", None, [])
    assert (printed["verdict"], printed["verdicts"]) == (
        "unchecked",
        {"identical": 2, "unchecked": 1},
    )
    assert of_history(api.optimize(path, ["default", TANH], approximate="soft").stepper) == expected
    assert of_report(tmp_path / "r.html") == expected

    tab = tab_on()
    tab.load(source.from_path(path))
    type_in(tab.model, TANH)
    tab.model.choose(replace(tab.model.choice, target=Target(approximate=frozenset({"soft"}))))
    assert f"unchecked ({printed['reason']})" in run_to_the_end(tab.model).text
    for model in (tab.model, reopen(tmp_path / "t.json", path)):
        assert of_what_broke_it(model) == expected


def test_blame_is_a_finding_of_its_own_and_outlasts_a_trace(tmp_path):
    tab = tab_on()
    tab.load(source.from_path(NEGATIVE_ZERO))
    expected = Answer(["identical"] * 3, "differs", 2, [])
    assert "The first step at fault is step 2" in run_to_the_end(tab.model).text
    for model in (tab.model, reopen(exports.write_trace(tab.model, tmp_path), NEGATIVE_ZERO)):
        assert model.stepper.steps[2].blame.verdict == "differs"
        assert of_what_broke_it(model) == expected
    (left_out,) = api.optimize(NEGATIVE_ZERO).left_out
    assert (left_out.number, left_out.verdict, left_out.blame.verdict) == (
        2,
        "identical",
        "differs",
    )


def test_a_reopened_comparison_can_be_mended(tmp_path):
    path, tool, _ = COMPARISONS["float16 overflow"]
    flags = ("--through", tool, "--json", "--trace", tmp_path / "t.json")
    printed = json.loads(onnxstep("diff", path, *flags, "--mend", tmp_path / "m.onnx").out)
    again = reopen(tmp_path / "t.json", path).comparison
    assert mend(again, again.differing).outputs.error == printed["mended"]["error_after"] < 0.01


def test_other_inputs_keep_a_fault_on_another_branch():
    stepper = api.Stepper(onnx.parser.parse_model(MODEL), ["Tanh(x) => Abs(x)", "default"])
    wrong = stepper.apply(next(m for m in stepper.matches() if m.node.kind == "Tanh"))
    stepper.back()
    taken = stepper.apply(stepper.next_match())
    stepper.set_inputs(InputSettings(seed=5))
    assert (wrong.verdict, taken.verdict, stepper.timeline()[-1]) == ("differs", "identical", taken)
