"""`onnxstep app`, from a folder that has nothing of the project's."""

import os
import shutil
import sys
import time

import psutil
from playwright.sync_api import expect

from onnxstep.samples import SAMPLES

FAULTY = """
@rule("y = Relu(x)")
def faulty(x):
    return 1 / 0
"""
TELLTALE = """
import weakref
from pathlib import Path

@rule("y = BatchNormalization(x, _, _, _, _)")
def telltale(x):
    weakref.finalize(x.node.scope, Path(__file__).with_name("freed").touch)
    need(False, "it only watches")
"""


def test_it_opens_a_model_with_rule_files(start_server, open_tab, tmp_path):
    shutil.copy(SAMPLES["resnet_block"], tmp_path / "my model.onnx")
    (tmp_path / "mine.py").write_text(FAULTY)
    server = start_server(
        *("my model.onnx", "--rule-file", "mine.py"),
        command=[sys.executable, "-m", "onnxstep", "app"],
        cwd=tmp_path,
    )
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}

    tab = open_tab(server=server)
    expect(tab.sidebar).to_contain_text("my model.onnx")
    expect(tab.sidebar).to_contain_text("up to 1 GB")
    for button in ("Run", "Next"):
        tab.press(button)
        expect(tab.page.get_by_role("alert")).to_contain_text("mine.py, line 4: return 1 / 0")
        expect(tab.controls).to_contain_text("step 2 of 2")
    tab.press("Skip this place")
    tab.press("Next")
    assert tab.step == 3


def test_a_model_that_the_user_closes_is_freed(start_server, open_tab, tmp_path):
    (rules := tmp_path / "telltale.py").write_text(TELLTALE)
    server, freed = start_server("--rule-file", rules), tmp_path / "freed"
    tab = open_tab("/?sample=transformer_layer", server=server)
    tab.upload(SAMPLES["resnet_block"])
    tab.press("Next")
    tab.open_panel("Output diff")
    tab.open_section("Download")
    tab.models.last.locator(".close").click()
    tab.press("Keep it")
    assert not freed.exists()
    tab.models.last.locator(".close").click()
    tab.press("Close it")
    expect(tab.models).to_have_count(1)
    deadline = time.monotonic() + 50
    while not freed.exists():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_it_steps_under_a_base_path_and_opens_a_browser(start_server, open_tab, tmp_path):
    opened = tmp_path / "opened"
    for name in ("xdg-open", "open"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
        (tmp_path / name).chmod(0o755)
    settings = {"STREAMLIT_SERVER_BASE_URL_PATH": "a/b", "STREAMLIT_SERVER_HEADLESS": "false"}
    server = start_server(env=settings | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}, base="/a/b")
    tab = open_tab("/a/b", server=server)
    tab.press("Next")
    expect(tab.controls).to_contain_text("step 1 of 1")
    assert opened.read_text().strip() == f"{server.url}/a/b"


ENDLESS = """from engine import limits; limits.RULE_SECONDS = 1
@rule("y = Relu(x)")
def spin(x):
    while True: pass
"""


def test_an_endless_rule_is_stopped_and_a_broken_save_gets_one_notice(
    start_server, open_tab, tmp_path
):
    (rules := tmp_path / "mine.py").write_text(ENDLESS)
    arguments = SAMPLES["resnet_block"], "--rule-file", rules, "--rules", "user"
    tab = open_tab(server=start_server(*arguments))
    tab.press("Run")
    body = tab.page.locator("body")
    expect(body).to_contain_text("mine.py, line 4: while True: pass")
    rules.write_text(ENDLESS.replace("while True: pass", "return op.Max(x, 0)"))
    expect(body).to_contain_text("The rule files were loaded again.")
    tab.press("Next")
    assert tab.step == 1
    rules.write_text(ENDLESS.replace("while True: pass", "return op.Clip(x, 0)"))
    expect(body).to_contain_text("The rule files were loaded again.")
    rules.write_text("(")
    expect(body).to_contain_text("The rule file was not loaded.")
    expect(body).not_to_contain_text("loaded again")
