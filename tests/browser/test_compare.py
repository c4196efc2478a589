"""The Compare page."""

import onnx
from playwright.sync_api import expect

from onnxstep.samples import PAIRS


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
