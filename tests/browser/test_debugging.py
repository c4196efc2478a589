"""Provenance, breakpoints, blame and traces, in the browser."""

import json
import runpy
import zipfile

import onnx
import pytest

from onnxstep.samples import SAMPLES
from tests import tiny_models
from tests.debugging import NEGATIVE_ZERO, STORED_MODEL, STORED_TRACE, choose, onnxstep

expect = pytest.importorskip("playwright.sync_api").expect

# While the file "brake" lies beside it, the rule does not return.
BRAKED_RULE = """
import time
from pathlib import Path
from engine import rule

@rule("y = Neg(Neg(x))")
def cancel_signs(x):
    "Two signs cancel."
    while Path(__file__).with_name("brake").exists():
        time.sleep(0.05)
    return x
"""


def download(tab, button, path):
    tab.download(button).save_as(path)
    return path


def open_trace(tab, path):
    tab.open_section("Trace")
    tab.upload(path, box="trace_upload")


def test_runs_stop_at_each_kind_of_breakpoint_and_a_node_leads_back_to_its_steps(tab):
    tab.open_section("Breakpoints")
    for label, name, stop in [
        ("On a verdict", "rounding", "the verdict rounding"),
        ("On a node", "conv1", "the node conv1"),
    ]:
        choose(tab, label, name)
        tab.press("Run")
        expect(tab.controls).to_contain_text(f"breakpoint: {stop}")
    assert tab.step == 3
    choose(tab, "On a rule", "fuse_batch_norm_into_conv")
    tab.press("Run")
    expect(tab.controls).to_contain_text("breakpoint: the rule fuse_batch_norm_into_conv")

    tab.open_panel("Node")
    tab.page.locator(".graph-view .pane").nth(1).locator(".node.added").first.click()
    expect(tab.panel).to_contain_text("Made by step 4")
    for op in ("(Pad)", "(Conv)", "(BatchNormalization)"):
        expect(tab.panel).to_contain_text(op)
    tab.press("Step 3")
    assert tab.step == 3


def test_the_step_at_fault_is_found_plotted_exported_and_left_out(tab, tmp_path):
    tab.upload(NEGATIVE_ZERO)
    for _ in range(3):
        tab.press("Next")
    tab.open_panel("What broke it?")
    expect(tab.panel).to_contain_text("The first step at fault is step 2: drop_neutral_operand")
    expect(tab.panel.locator(".mark-symbol.role-mark path")).to_have_count(5)

    zipfile.ZipFile(download(tab, "Export step 2", tmp_path / "step.zip")).extractall(tmp_path)
    assert runpy.run_path(str(tmp_path / "run.py"))["main"]() == 1
    tab.press("Go to step 2")
    assert tab.step == 2
    tab.press("Run on without it")
    expect(tab.panel).to_contain_text("No step broke it")
    expect(tab.controls).to_contain_text("9 → 7 nodes")


def test_a_saved_trace_opens_in_another_tab_and_on_the_command_line(open_tab, tmp_path):
    first = open_tab()
    first.press("Run")
    first.press("Back")
    first.open_section("Trace")
    trace = download(first, "Save trace", tmp_path / "saved.json")
    assert len(json.loads(trace.read_text())["steps"]) == first.step
    done = onnxstep("replay", SAMPLES["resnet_block"], trace, tmp_path / "out.onnx")
    assert "the same bytes" in done.out

    second = open_tab()
    open_trace(second, trace)
    expect(second.controls).to_contain_text("The result is the same bytes")
    expect(second.controls).to_contain_text(f"step {first.step} of {first.step + 1}")

    open_trace(second, STORED_TRACE)
    expect(second.controls).to_contain_text("made on a different model: version_1.onnxtxt")
    assert second.step == first.step


def test_a_trace_brings_its_equations_inputs_and_opset_and_is_saved_again_whole(tab, tmp_path):
    tab.upload(STORED_MODEL)
    open_trace(tab, STORED_TRACE)
    expect(tab.controls).to_contain_text("7 steps, checked again")
    tab.settle()
    again = json.loads(download(tab, "Save trace", tmp_path / "again.json").read_text())
    stored = json.loads(STORED_TRACE.read_text())
    for key in ("model", "opset", "rules", "equations", "editor", "last_step"):
        assert again[key] == stored[key]
    assert again["inputs"] == stored["inputs"] | {"more_arrays": {}}


def test_the_page_answers_while_a_trace_is_checked_again(start_server, open_tab, tmp_path):
    model, rules, trace = (tmp_path / name for name in ("m.onnx", "braked.py", "saved.json"))
    onnx.save(tiny_models.model("float[2] x", "a = Neg(x); b = Neg(a); y = Relu(b)"), model)
    rules.write_text(BRAKED_RULE)
    own_rule = ("--rule-file", rules, "--rules", "user")
    onnxstep("optimize", model, tmp_path / "out.onnx", "--trace", trace, *own_rule)
    tab = open_tab(server=start_server(model, "--rule-file", rules, "--rules", "drop_identity"))
    section = tab.open_section("Trace")

    recorded = json.loads(trace.read_text())
    del recorded["steps"][0]["patch"]  # so that the rule runs again
    trace.write_text(json.dumps(recorded))
    (brake := tmp_path / "brake").touch()
    section.locator("input[type=file]").set_input_files(trace)
    section.get_by_role("button", name="Cancel", exact=True).click()
    expect(section).not_to_contain_text("Loading the model")
    section.locator("input[type=file]").set_input_files(trace)
    expect(section).to_contain_text("Loading the model")
    tab.page.get_by_role("tab", name="Output diff").click()
    expect(tab.panel).to_contain_text("This is the original model")

    brake.unlink()
    expect(tab.controls).to_contain_text("1 step, checked again")
    expect(tab.models).to_have_count(2)
