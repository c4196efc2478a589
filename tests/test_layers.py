"""Imports run one way, ui -> rules -> engine, and the command line starts light."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("layer", "above"), [("engine", "rules|ui|streamlit"), ("rules", "ui|streamlit")]
)
def test_no_layer_imports_one_above_it(layer, above):
    files = list((ROOT / layer).rglob("*.py"))
    imports = re.compile(rf"^\s*(from|import) ({above})\b", re.MULTILINE)
    assert files
    assert [file for file in files if imports.search(file.read_text(encoding="utf-8"))] == []


def test_the_command_line_imports_no_heavy_library_that_it_may_not_need():
    code = "import sys, onnxstep.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"streamlit", "altair", "onnxruntime", "onnxscript", "pygraphviz"} & set(loaded)
