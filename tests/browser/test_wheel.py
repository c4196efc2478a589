"""Installed from a wheel, the commands work from any folder."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ("onnxstep", "engine", "rules")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    for name in (*PACKAGES, "sample_models"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "requirements.txt", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    (wheel,) = (source / "dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(target)
    return target


def files(root):
    found = (path for name in PACKAGES for path in (root / name).rglob("*.*"))
    return {path.relative_to(root) for path in found if "__pycache__" not in path.parts}


def test_the_wheel_holds_every_file_of_the_packages(installed):
    samples = {"onnxstep" / p.relative_to(ROOT) for p in ROOT.glob("sample_models/**/*.onnx*")}
    assert (
        files(installed) - {Path("onnxstep/sample_models/make_samples.py")} == files(ROOT) | samples
    )
    assert {p.name for p in installed.iterdir() if "dist-info" not in p.name} == set(PACKAGES)


def test_optimize_works_from_another_folder(installed, tmp_path):
    code = "from onnxstep.cli import main; print(main.__file__); main.main()"
    sample = installed / "onnxstep" / "sample_models" / "resnet_block.onnx"
    printed = subprocess.check_output(
        [sys.executable, "-c", code, "optimize", sample, "out.onnx"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(installed)},
        text=True,
    )
    assert printed.startswith(str(installed))
    assert "Outputs: rounding" in printed
    assert (tmp_path / "out.onnx").exists()


def test_the_app_works_from_another_folder(installed, tmp_path, start_server, open_tab):
    command = [sys.executable, "-m", "onnxstep", "app"]
    server = start_server(command=command, cwd=tmp_path, env={"PYTHONPATH": str(installed)})
    tab = open_tab(server=server)
    tab.press("Next")
    assert tab.step == 1
