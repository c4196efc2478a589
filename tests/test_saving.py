"""Saving loses nothing: not the old file, not its mode, and no part of the model."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from engine import BadInput, limits, load, save
from engine.files import from_proto, to_bytes
from onnxstep.cli.main import main
from tests.tiny_models import graph, model

ROOT = Path(__file__).parents[1]
LAYER = ("float[2,40] x", "m = MatMul(x, w); y = Mul(m, k)", "float[40,40] w; float k = {2}")

# Saves in a forked process for each line of the save, which gets the signal at that line.
INTERRUPTED = """
import itertools, os, shutil, signal, sys
from pathlib import Path
from engine import limits, load, save

old, new, folder, sign = *map(Path, sys.argv[1:4]), int(sys.argv[4])
graph = load(new)
limits.MAX_FILE_BYTES = 2**27
signal.signal(signal.SIGINT, signal.default_int_handler)
for line in itertools.count():
    shutil.copytree(old, folder / str(line))
    if not os.fork():
        passed = itertools.count()
        def trace(frame, event, argument):
            if not frame.f_code.co_filename.endswith(("save.py", "atomic.py")):
                return None
            if event == "line" and next(passed) == line:
                os.kill(os.getpid(), sign)
            return trace
        try:
            sys.settrace(trace)
            save(graph, folder / str(line) / "m.onnx")
        finally:
            os._exit(sys.exc_info()[0] is not None)
    if os.wait()[1] == 0:
        break
"""


def with_data(folder, location="m.onnx.data"):
    folder.mkdir(exist_ok=True)
    onnx.save(model(*LAYER), folder / "m.onnx", save_as_external_data=True, location=location)
    return folder / "m.onnx"


def other_weights():
    changed = model(*LAYER)
    changed.graph.initializer[1].raw_data = np.ones((40, 40), np.float32).tobytes()
    return from_proto(changed)


def command(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["onnxstep", *map(str, words)])
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.parametrize("sign", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_save_that_is_stopped_at_any_line_leaves_the_old_model_or_the_new(tmp_path, sign):
    old = with_data(tmp_path / "old")
    save(other_weights(), new := tmp_path / "new.onnx")
    words = [old.parent, new, tmp_path / "runs", int(getattr(signal, sign))]
    subprocess.run([sys.executable, "-c", INTERRUPTED, *map(str, words)], cwd=ROOT, check=True)
    left = [to_bytes(load(path)) for path in (tmp_path / "runs").glob("*/m.onnx")]
    assert len(left) > 50
    assert set(left) == {to_bytes(load(old)), to_bytes(load(new))}


@pytest.mark.parametrize("has_copy", [False, True])
def test_old_weights_go_only_if_no_other_model_names_them(tmp_path, monkeypatch, has_copy):
    path = with_data(tmp_path)
    if has_copy:
        shutil.copy(path, tmp_path / "m.bak")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**27)
    save(other_weights(), path)
    assert (tmp_path / "m.onnx.data").exists() == has_copy
    assert to_bytes(from_proto(onnx.load(path))) == to_bytes(other_weights())


@pytest.mark.parametrize("suffix", [".onnx", ".pb", ".json", ".textproto", ".pbtxt", ".onnxtxt"])
@pytest.mark.filterwarnings("ignore:The onnxtxt format")
def test_every_form_is_written_and_read_as_onnx_does(tmp_path, suffix):
    expected = to_bytes(graph(*LAYER))
    save(graph(*LAYER), ours := tmp_path / f"ours{suffix}")
    onnx.save(model(*LAYER), theirs := tmp_path / f"theirs{suffix}")
    assert to_bytes(from_proto(onnx.load(ours))) == to_bytes(load(theirs)) == expected


def test_what_onnx_text_cannot_hold_is_refused(tmp_path):
    nibbles = model("float x", "y = DequantizeLinear(w, x)", opset=21)
    nibbles.graph.initializer.add(
        name="w", data_type=onnx.TensorProto.INT4, dims=[2], raw_data=b"!"
    )
    body = """y = If(c) <then_branch = t () => (float p) { p = Abs(x) },
        else_branch = e () => (float q) { q = Neg(x) }>"""
    slashed = model("float x, bool c", body)
    slashed.graph.node[0].attribute[0].g.name = "8k/branch"
    for each in map(from_proto, (nibbles, slashed)):
        with pytest.raises(BadInput, match="ONNX text cannot hold this model"):
            save(each, tmp_path / "m.onnxtxt")
    assert not list(tmp_path.iterdir())


def test_a_file_keeps_its_mode_and_a_link_stays_a_link(tmp_path):
    (target := tmp_path / "target.onnx").touch(0o600)
    (link := tmp_path / "link.onnx").symlink_to(target)
    save(graph(*LAYER), link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert target.read_bytes() == to_bytes(graph(*LAYER))
    target.chmod(0o400)
    with pytest.raises(BadInput, match="read-only"):
        save(other_weights(), link)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("weights.bin", "the model's weights"),
        ("link", "the model's weights"),
        ("o.onnx --trace weights.bin", "the model's weights"),
        ("r.txt --rule-file r.txt", "a rule file"),
        ("o.onnx --trace t --report t", "another output"),
        ("locked/o.onnx", "its folder is read-only"),
    ],
)
def test_an_output_takes_the_place_of_no_other_file(tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(with_data(tmp_path, "weights.bin").parent)
    Path("r.txt").write_text("Neg(Neg(x)) => x")
    Path("link").symlink_to("weights.bin")
    Path("locked").mkdir(0o500)
    assert command(monkeypatch, "optimize", "m.onnx", *words.split()) == 2
    said = capsys.readouterr()
    assert cause in said.err and not said.out
