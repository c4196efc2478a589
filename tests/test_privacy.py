"""onnxruntime's telemetry stores a device id and queues events under HOME, unless it is off."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from onnxstep.samples import SAMPLES

ROOT = Path(__file__).parents[1]
MODEL = str(SAMPLES["resnet_block"])


@pytest.fixture
def files_left_by(tmp_path):
    def run(*arguments, cwd=tmp_path):
        home = tmp_path / "home"
        home.mkdir(exist_ok=True)
        kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        env = kept | {"HOME": str(home), "PYTHONPATH": str(ROOT)}
        subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, check=True)
        return [path for path in home.rglob("*") if path.is_file()]

    return run


def test_a_program_leaves_no_telemetry(files_left_by):
    code = f"import onnxstep as o; o.optimize({MODEL!r}); o.diff({MODEL!r}, through='onnxruntime')"
    assert files_left_by("-c", code) == []


def test_the_command_and_an_exported_step_leave_no_telemetry(files_left_by, tmp_path):
    (tmp_path / "mine.py").write_text(
        'import onnxruntime\n\n@rule("Neg(Neg(x))")\ndef unnegate(x):\n    "Twice."\n    return x\n'
    )
    optimize = ("optimize", MODEL, "o.onnx", "--rule-file", "mine.py", "--trace", "t.json")
    assert files_left_by("-m", "onnxstep", *optimize) == []
    export = ("replay", MODEL, "t.json", "step.zip", "--step", "1", "--reproduce")
    assert files_left_by("-m", "onnxstep", *export) == []
    zipfile.ZipFile(tmp_path / "step.zip").extractall(tmp_path / "step")
    assert files_left_by(str(next((tmp_path / "step").rglob("run.py")))) == []
