"""The Compare page."""

import re
import shutil
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect

import onnxstep
from engine.diff import TOOLS
from engine.diff.tools.running import EXTRAS
from onnxstep.samples import PAIRS, SAMPLES


def test_two_uploads_lead_to_the_step_that_differs_and_outlast_a_reload(open_tab):
    tab = open_tab("/compare")
    tab.upload(PAIRS["wrong_fusion"].a, box="upload_a")
    tab.page.reload()
    tab.settle()
    tab.upload(PAIRS["wrong_fusion"].b, box="upload_b")
    tab.press("Compare")
    expect(tab.page.locator(".fault")).to_contain_text("fuse_layer_norm declines here")
    tab.page.reload()
    tab.press("Open step 2")
    expect(tab.controls).to_have_attribute("data-step", "2")
    tab.press("Next")
    assert tab.step == 3


def test_ticking_a_step_off_moves_the_error_and_the_size(open_tab):
    tab = open_tab("/?pair=int8_outlier")
    expect(tab.page.locator("img.error-plot")).to_be_visible()
    tab.page.get_by_text("Step 6, error").click()
    rows = tab.page.locator(".facts tr")
    expect(rows.last).to_contain_text("B, 1 undone")
    before, after = (rows.nth(i).locator("td").all_inner_texts() for i in (2, 3))
    assert float(after[1]) < float(before[1]) and after[2] > before[2]
    mended = onnx.load(tab.download("Download the mended model").path(), format="protobuf")
    assert [node.op_type for node in mended.graph.node].count("MatMulInteger") == 5


def choose(tab, tool):
    tab.page.get_by_role("combobox", name="Compare it with").click()
    tab.page.get_by_role("option", name=re.compile(rf"^{tool}( \(not installed\))?$")).click()
    tab.settle()


@pytest.mark.parametrize("tool", [each for each in TOOLS if each != "onnxruntime:all"])
def test_each_tool_of_the_menu_gives_a_summary_or_says_how_to_install_it(open_tab, tool):
    tab = open_tab("/compare")
    tab.upload(SAMPLES["transformer_layer"], box="upload_a")
    choose(tab, tool)
    if tool in EXTRAS and not find_spec(tool):
        expect(tab.sidebar).to_contain_text(f"pip install {tool}")
        expect(tab.page.get_by_role("button", name="Compare", exact=True)).to_be_disabled()
        return
    tab.press("Compare")
    found = onnxstep.diff(SAMPLES["transformer_layer"], through=tool)
    expect(tab.page.locator(".comparison h2")).to_have_text(
        re.compile(f"54 → .* in {len(found.steps)} steps? . {found.verdict}")
    )
    onnx.checker.check_model(onnx.load(tab.download("Save B").path(), format="protobuf"))


def test_the_form_and_the_ticks_stay_and_an_upload_can_be_cleared(open_tab, tmp_path):
    tab = open_tab("/?pair=int8_outlier", size=(900, 900))
    tab.page.get_by_text("Step 6, error").click()
    choose(tab, "float16")
    tab.page.get_by_role("spinbutton", name="Tolerance").fill("0.2")
    tab.page.keyboard.press("Enter")
    tab.upload(SAMPLES["if_branches"], box="upload_a")
    for leave in (lambda: tab.open_page("Gallery") or tab.open_page("Compare"), tab.page.reload):
        leave()
        expect(tab.page.locator(".facts")).to_have_text([re.compile("B, 1 undone")])
        expect(tab.page.get_by_role("spinbutton", name="Tolerance")).to_have_value("0.2")
        expect(tab.sidebar).not_to_contain_text("Upload model B")
    table = tab.page.locator(".facts").bounding_box()
    assert table["x"] + table["width"] <= 900

    (tmp_path / "notes.pdf").write_text("no model")
    tab.upload(tmp_path / "notes.pdf", box="upload_a")
    expect(tab.page.get_by_role("alert")).to_contain_text("notes.pdf")
    tab.upload(shutil.copy(SAMPLES["loop_body"], tmp_path / "net.model"), box="upload_a")
    expect(tab.sidebar).to_contain_text("A is net.model")
    tab.press("Clear A")
    expect(tab.sidebar).not_to_contain_text("net.model")


def test_new_inputs_give_a_new_summary(open_tab):
    tab = open_tab("/?pair=float16_overflow")
    expect(tab.page.locator(".comparison h2")).to_contain_text("differs")
    assert "first step at fault" in tab.download("Save report").path().read_text()
    tab.open_page("Stepper")
    tab.open_section("Inputs").get_by_placeholder("automatic, or low").fill("0.001, 0.002")
    tab.press("Use these")
    tab.open_page("Compare")
    expect(tab.page.locator(".comparison").first).to_contain_text("The outputs ≈ rounding")


def test_a_budget_or_a_click_on_the_curve_picks_the_model_that_python_gives(open_tab, tmp_path):
    path = PAIRS["int8_outlier"].a
    (given,) = onnx.load(path).graph.input
    shape = [dim.dim_value or 2 for dim in given.type.tensor_type.shape.dim]
    inputs = {given.name: np.random.default_rng(0).normal(size=shape).astype("float32")}
    np.savez(tmp_path / "real.npz", **inputs)
    tab = open_tab("/compare")
    tab.upload(path, box="upload_a")
    tab.upload(tmp_path / "real.npz", box="upload_inputs")
    choose(tab, "int8")
    tab.press("Compare")
    budget = tab.page.get_by_role("textbox", name="Budget")
    budget.fill("a little")
    tab.press("Mend")
    expect(tab.page.get_by_role("alert")).to_contain_text("is no budget")
    budget.fill("0.02")
    tab.press("Mend")
    expect(tab.page.get_by_text("The budget of 0.02 is met")).to_be_visible()
    expect(tab.page.get_by_text("guessed")).to_have_count(0)
    mended = onnx.load(tab.download("Download the mended model").path(), format="protobuf")
    in_python = onnxstep.diff(path, through="int8", inputs=inputs).mended(budget=0.02)
    assert [n.output for n in mended.graph.node] == [n.output for n in in_python.graph.node]

    tab.page.locator(".mark-symbol path").last.click()
    expect(tab.page.locator(".facts")).to_have_text([re.compile("B, 5 undone")])
    tab.page.reload()
    expect(tab.page.get_by_role("checkbox", checked=True)).to_have_count(5)
