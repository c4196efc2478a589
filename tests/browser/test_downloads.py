"""One click gives one download, whatever is drawn meanwhile."""

import signal

import onnx
import pytest

from tests.browser.wire import Wire
from tests.tiny_models import model

pytest.importorskip("playwright.sync_api")

NOTE_THE_LINK = "HTMLAnchorElement.prototype.click = function () { window.url = this.href }"
NEXT_AND_DOWNLOAD = """[".next", ".next", ".st-key-download_model button"].forEach(
    (each) => document.querySelector(each).click())"""


def test_a_click_that_crosses_a_redraw_gives_what_the_button_named(tab):
    wire = Wire(tab)
    tab.open_section("Download")
    with tab.page.expect_download() as started, wire.held_back():
        tab.page.get_by_text("Breakpoints", exact=True).click()
        wire.wait_for_a_finished_run()
        tab.page.get_by_role("button", name="Model at step 0").click()
    assert started.value.suggested_filename == "resnet_block_step0.onnx"


def test_a_file_waits_for_a_slow_browser_while_this_tab_and_another_go_on(tab, open_tab):
    other = open_tab()
    tab.open_section("Download")
    tab.page.evaluate(NOTE_THE_LINK)
    tab.page.get_by_role("button", name="Report").click()
    url = tab.page.wait_for_function("window.url").json_value()
    tab.open_section("Trace")
    other.press("Next")
    assert tab.page.evaluate("url => fetch(url).then(answer => answer.status)", url) == 200


def test_a_download_just_after_next_is_of_that_step(tab):
    tab.open_section("Download")
    with tab.page.expect_download() as started:
        tab.page.evaluate(NEXT_AND_DOWNLOAD)
    assert started.value.suggested_filename == "resnet_block_step2.onnx"


def test_weights_are_sent_without_compression(tab):
    tab.open_section("Download")
    url = tab.download("Model at step 0").url
    headers = tab.page.request.get(url, headers={"Accept-Encoding": "gzip"}).headers
    assert int(headers["content-length"]) > 1000 and headers["content-encoding"] == "identity"


def test_a_large_download_does_not_keep_the_server_from_stopping(start_server, open_tab, tmp_path):
    path = tmp_path / "large.onnx"
    onnx.save(model("float[1,4096] x", "y = MatMul(x, w)", "float[4096,4096] w"), path)
    tab = open_tab(server=start_server(path))
    tab.open_section("Download")
    assert tab.download("Model at step 0").path().stat().st_size > 4096 * 4096 * 4
    tab.server.process.terminate()
    assert tab.server.process.wait(30) in (0, -signal.SIGTERM)
