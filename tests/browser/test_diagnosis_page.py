"""A failing model in the app, the Shrink button, and the user's own passes."""

import sys

import numpy as np
import onnx
from playwright.sync_api import expect

import onnxstep
from tests.test_own_passes import PASSES, tiny
from tests.test_reduce import chain


def test_a_failing_model_is_diagnosed_and_shrunk(open_tab, tmp_path):
    onnx.save(chain(60, {40: "Sqrt"}), path := tmp_path / "broken.onnx")
    tab = open_tab()
    expect(tab.page.get_by_role("tab", name="Diagnosis")).to_have_count(0)
    tab.upload(path)
    expect(tab.panel).to_contain_text(onnxstep.diagnose(path).reason)
    tab.press("Show it in the whole graph")
    expect(tab.panel.locator("svg").last).to_contain_text("Sqrt")
    tab.open_panel("Diagnosis")
    tab.press("Shrink")
    expect(tab.panel).to_contain_text("61 → 1 node,")
    small = onnx.load(tab.download("Save model").path(), format="protobuf")
    inputs = dict(np.load(tab.download("Save inputs").path()))
    assert onnxstep.diagnose(small, inputs=inputs).node == "v40"
    tab.press("Open the steps")
    last = tab.step
    for title in tab.page.get_by_role("tab").all_inner_texts():
        tab.open_panel(title)
    tab.page.reload()
    tab.settle()
    assert tab.step == last > 1
    tab.open_panel("Why it fired")
    tab.press("Back")
    assert tab.step == last - 1


def test_own_passes_are_compared_again_on_a_save_and_shrunk(start_server, open_tab, tmp_path):
    onnx.save(tiny(), tmp_path / "m.onnx")
    (file := tmp_path / "passes.py").write_text(PASSES)
    command = [sys.executable, "-m", "onnxstep", "app"]
    server = start_server("m.onnx", "--through", "passes.py:five", command=command, cwd=tmp_path)
    tab = open_tab(server=server)
    main = tab.page.get_by_test_id("stMain")
    expect(main).to_contain_text("The first pass at fault: unleak")
    tab.press("Shrink")
    expect(main).to_contain_text("Save inputs")
    file.write_text("def five(:")
    expect(main).to_contain_text("SyntaxError")
    tab.page.get_by_role("button", name="Open step").click()
    expect(tab.controls).to_contain_text("differs")
    file.write_text(PASSES.replace("unleak, ", ""))
    expect(tab.controls).to_contain_text("identical")
    expect(tab.models.filter(has_text="through")).to_have_count(1)
