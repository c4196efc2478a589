"""Work outlasts a server that is killed, and text that is being typed outlasts a reload."""

import re
import shutil
import sys
import time

import pytest
from playwright.sync_api import expect

from onnxstep.samples import SAMPLES
from tests.debugging import NEGATIVE_ZERO

APP = [sys.executable, "-m", "onnxstep", "app"]


@pytest.fixture
def restart(start_server, tmp_path):
    """Kills the server that it started last, and starts another on the same port and folder."""
    servers = []

    def restart(*arguments):
        port = None
        for server in servers[-1:]:
            time.sleep(1)  # work is on disk within a second
            server.process.kill()
            server.process.wait()
            port = server.url.rpartition(":")[2]
        env = {"ONNXSTEP_DATA_DIR": str(tmp_path / "data")}
        servers.append(start_server(*arguments, command=APP, env=env, port=port))
        return servers[-1]

    return restart


def test_after_a_kill_the_same_browser_is_on_the_same_step(restart, open_tab, tmp_path):
    tab = open_tab(server=restart())
    tab.press("Run")
    tab.upload(NEGATIVE_ZERO)
    for button in ("Next", "Next", "Back"):
        tab.press(button)
    tab.open_panel("Write a rule")
    tab.panel.locator("textarea").fill("Neg(Neg(x)) =>")
    tab.page.evaluate("document.querySelector('.controls').dataset.old = true")
    server = restart()
    expect(tab.page.locator(".controls:not([data-old])")).to_contain_text("step 1 of 2")
    tab.settle()
    expect(tab.models).to_have_text(["resnet_block 9 steps×", "negative_zero.onnxtxt 2 steps×"])
    tab.open_panel("Write a rule")
    expect(tab.panel.locator("textarea")).to_have_value("Neg(Neg(x)) =>")
    expect(open_tab(server=server).models).to_have_count(1)

    tab.page.goto("about:blank")
    tab.page.goto(restart().url)
    expect(tab.controls).to_contain_text("step 1 of 2")
    tab.models.first.click()
    expect(tab.controls).to_contain_text("step 9 of 9")
    tab.settle()
    (upload,) = (p for p in tmp_path.rglob("entry.json") if "negative_zero" in p.read_text())
    tab.models.last.locator(".close").click()
    tab.press("Close it")
    assert not upload.parent.exists()


def test_the_model_on_the_command_line_comes_before_kept_work(restart, open_tab, tmp_path):
    path = shutil.copy(SAMPLES["resnet_block"], tmp_path / "net.onnx")
    tab = open_tab(server=restart(path))
    tab.press("Next")
    tab.open_section("Rules")  # after a whole page, Streamlit does not redraw when it reconnects
    time.sleep(1)
    shutil.copy(SAMPLES["if_branches"], path)
    server = restart(path)
    expect(tab.models).to_have_text(["net.onnx, as its file was 1 step×"])
    tab.page.goto(server.url)
    expect(tab.controls).to_contain_text("no step yet")
    expect(tab.models).to_have_count(2)


def test_what_is_being_typed_outlasts_a_reload(open_tab):
    tab = open_tab("/?exercise=drop_times_one&step=9")
    tab.page.locator("textarea").fill("half a thought")
    tab.page.reload()
    expect(tab.page.locator("textarea")).to_have_value("half a thought")
    tab.open_page("Stepper")
    tab.open_panel("Write a rule")
    tab.panel.locator("textarea").press_sequentially("Relu(x) => Abs(x)")
    tab.page.reload()
    tab.open_panel("Write a rule")
    expect(tab.panel.locator("textarea")).to_have_value("Relu(x) => Abs(x)")
    expect(tab.panel).to_contain_text("1 equation in the set")


def test_a_server_that_is_out_of_memory_and_disk_says_so_and_steps_on(start_server, open_tab):
    budgets = {"ONNXSTEP_MEMORY_GB": "0.0005", "ONNXSTEP_DISK_GB": "0.000001"}
    tab = open_tab(server=start_server(env=budgets))
    expect(tab.controls).to_contain_text("not kept on disk")
    tab.upload(NEGATIVE_ZERO)
    expect(tab.controls).to_contain_text("no room for another model")
    tab.press("Next")
    expect(tab.controls).to_contain_text("step 1 of 1")
    expect(tab.controls).to_contain_text("ONNXSTEP_DISK_GB")


def test_a_comparison_and_its_ticks_outlast_a_kill(restart, open_tab):
    tab = open_tab("/?pair=int8_outlier", server=restart())
    tab.page.get_by_text("Step 6, error").click()
    expect(tab.page.locator(".facts")).to_have_text([re.compile("B, 1 undone")])
    tab.settle()
    before = tab.page.locator(".comparison, .facts").all_inner_texts()
    restart()
    tab.page.reload()
    expect(tab.page.locator(".facts")).to_have_text([re.compile("B, 1 undone")])
    tab.settle()
    assert tab.page.locator(".comparison, .facts").all_inner_texts() == before
