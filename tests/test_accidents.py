"""Signals, odd line ends, and what Windows refuses."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from engine import limits, load, optimize, save
from engine.files.load import from_proto
from engine.workers import CHECKERS
from onnxstep.samples import SAMPLES
from tests.tabs import tab_on
from tests.tiny_models import model

SIGNALLED = """
import os, signal, sys
{setup}
from onnxstep.cli.main import main
main()
"""
WHILE_SAVING = """
from engine.files import atomic
atomic.put_in_place = lambda *_: signal.raise_signal(signal.SIGHUP)
"""
WHILE_IMPORTING = """
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(
    lambda event, given: event == "import" and given[0] == "onnx"
    and signal.raise_signal(signal.SIGINT)
)
"""


@pytest.mark.parametrize(
    ("setup", "code"), [(WHILE_SAVING, 130), (WHILE_IMPORTING, -signal.SIGINT)], ids=["hup", "int"]
)
def test_a_signal_leaves_no_file_and_no_traceback(setup, code, tmp_path):
    script = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)" + SIGNALLED
    arguments = ["optimize", SAMPLES["resnet_block"], tmp_path / "o.onnx", "--no-check"]
    command = [sys.executable, "-c", script.format(setup=setup), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, list(tmp_path.iterdir())) == (code, [])
    assert "Traceback" not in done.stderr


def test_onnx_text_with_a_comment_and_cr_line_ends(tmp_path):
    lines = ["# why", '<ir_version: 8, opset_import: ["": 18]>', "g (float x) => (float y) {"]
    (tmp_path / "m.onnxtxt").write_bytes("\r".join([*lines, "y = Neg(x)", "}"]).encode())
    assert load(tmp_path / "m.onnxtxt").node_count == 1


def test_a_save_succeeds_where_the_old_weights_cannot_be_removed(tmp_path, monkeypatch):
    """As on Windows, while they are mapped."""

    def unlink(path, missing_ok=False, unlink=Path.unlink):
        if path.suffix == ".data":
            raise PermissionError
        unlink(path, missing_ok)

    monkeypatch.setattr(Path, "unlink", unlink)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**27)
    for size in (2000, 3000):
        graph = from_proto(model(f"float[{size}] x", "y = Add(x, w)", f"float[{size}] w"))
        save(graph, tmp_path / "m.onnx")
    assert load(tmp_path / "m.onnx").constant("w").array.size == 3000
    assert len(list(tmp_path.glob("*.data"))) == 2


@pytest.mark.usefixtures("app_options")
def test_the_workers_that_ran_a_model_end_when_it_is_closed():
    opened = tab_on().model
    assert optimize(opened.stepper).outputs.verdict == "rounding"
    before = list(CHECKERS.idle)
    opened.close()
    assert before and not any(each.alive for each in before)
    assert optimize(tab_on().model.stepper).outputs.verdict == "rounding"


@pytest.mark.parametrize("tool", ["onnxruntime", "float16"])
def test_a_disk_that_takes_no_more_is_not_blamed_on_the_model(tool, tmp_path):
    save(from_proto(model("float[9000] x", "y = Add(x, w)", "float[9000] w")), tmp_path / "m.onnx")
    setup = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"
    arguments = ["diff", tmp_path / "m.onnx", "--through", tool]
    command = [sys.executable, "-B", "-c", SIGNALLED.format(setup=setup), *arguments]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    assert done.returncode == 2 and "Cannot write" in done.stderr and "too large" in done.stderr
