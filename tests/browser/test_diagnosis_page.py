"""A failing model in the app, the Shrink button, and the user's own passes."""

import numpy as np
import onnx
from playwright.sync_api import expect

import onnxstep
from tests.test_reduce import chain


def test_a_failing_model_is_diagnosed_and_shrunk(open_tab, tmp_path):
    onnx.save(chain(60, {40: "Sqrt"}), path := tmp_path / "broken.onnx")
    tab = open_tab()
    expect(tab.page.get_by_role("tab", name="Diagnosis")).to_have_count(0)
    tab.upload(path)
    expect(tab.panel).to_contain_text(onnxstep.diagnose(path).reason)
    tab.page.screenshot(path="/tmp/ha/1.png")
    tab.press("Show it in the whole graph")
    expect(tab.panel.locator("svg").last).to_contain_text("Sqrt")
    tab.page.screenshot(path="/tmp/ha/2.png")
    tab.open_panel("Diagnosis")
    tab.press("Shrink")
    expect(tab.panel).to_contain_text("61 → 1 node,")
    tab.page.screenshot(path="/tmp/ha/3.png")
    small = onnx.load(tab.download("Save model").path(), format="protobuf")
    inputs = dict(np.load(tab.download("Save inputs").path()))
    assert onnxstep.diagnose(small, inputs=inputs).node == "v40"
    tab.press("Open the steps")
    tab.page.screenshot(path="/tmp/ha/4.png")
    last = tab.step
    for title in tab.page.get_by_role("tab").all_inner_texts():
        tab.open_panel(title)
    tab.page.reload()
    tab.settle()
    assert tab.step == last > 1
    tab.open_panel("Why it fired")
    tab.press("Back")
    tab.page.screenshot(path="/tmp/ha/5.png")
    assert tab.step == last - 1
