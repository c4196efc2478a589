"""`onnxstep app`, from a folder that has nothing of the project's."""

import shutil
import sys
import time

import psutil
from playwright.sync_api import expect

from sample_models import SAMPLES

FAULTY = """
@rule("y = Relu(x)")
def faulty(x):
    return 1 / 0
"""


def test_it_opens_a_model_with_rule_files_and_tidies_up(start_server, open_tab, tmp_path):
    shutil.copy(SAMPLES["resnet_block"], tmp_path / "my model.onnx")
    (tmp_path / "mine.py").write_text(FAULTY)
    server = start_server(
        *("my model.onnx", "--rule-file", "mine.py"),
        command=[sys.executable, "-m", "ui.cli", "app"],
        cwd=tmp_path,
        env={"TMPDIR": str(tmp_path), "STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL": "1"},
    )
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}

    tab = open_tab(server=server)
    expect(tab.sidebar).to_contain_text("my model.onnx")
    expect(tab.sidebar).to_contain_text("1GB per file")
    for button in ("Run", "Next"):
        tab.press(button)
        expect(tab.page.get_by_role("alert")).to_contain_text("mine.py, line 4: return 1 / 0")
        expect(tab.controls).to_contain_text("step 2 of 2")
    tab.press("Skip this place")
    tab.press("Next")
    assert tab.step == 3

    tab.upload(SAMPLES["if_branches"])
    assert list(tmp_path.glob("onnxstep-*/if_branches.onnx"))
    tab.page.close()
    deadline = time.monotonic() + 45  # less than the default, so the variable counts
    while list(tmp_path.glob("onnxstep-*")):  # it goes when nothing refers to the tab's model
        assert time.monotonic() < deadline
        time.sleep(0.2)
