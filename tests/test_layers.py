"""What import-linter cannot hold: who imports what from a package, and what the docs name."""

import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_nothing_imports_streamlits_private_packages():
    private = re.compile(r"^\s*(from|import) streamlit(\.| import .*)(runtime|proto)", re.MULTILINE)
    folders = ("engine", "rules", "onnxstep", "tests", "benchmarks")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    assert [file for file in files if private.search(file.read_text("utf-8"))] == []


def test_other_packages_use_only_what_a_package_of_the_engine_lists():
    inner = re.compile(r"^\s*from engine\.(\w+)\.\w+ import", re.MULTILINE)
    folders = ("engine", "rules", "onnxstep")
    for file in (file for folder in folders for file in (ROOT / folder).rglob("*.py")):
        own = file.relative_to(ROOT).parts[1] if file.is_relative_to(ROOT / "engine") else None
        if own != "__init__.py":  # to mypy, it has to tell the function `load` from its module
            assert set(inner.findall(file.read_text("utf-8"))) <= {own}, file


def test_every_path_that_the_docs_name_is_there():
    top = "engine|rules|onnxstep|tests|benchmarks|sample_models|docs|\\.ci"
    path = re.compile(rf"(?<![\w/.-])(?:{top})/[\w./-]*[\w/]")
    link = re.compile(r"\]\((?!http)([\w./-]+\.\w+)")
    missing = []
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        text = page.read_text("utf-8")
        named = [ROOT / each for each in path.findall(text)]
        named += [page.parent / each for each in link.findall(text)]
        missing += [(page.name, each) for each in named if not each.exists()]
    assert missing == []


def test_the_command_line_imports_no_heavy_library_that_it_may_not_need():
    code = "import sys, onnxstep.cli.commands as c; c.program(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"streamlit", "altair", "onnxruntime", "onnxscript", "pygraphviz"} & set(loaded)


@pytest.mark.parametrize("package", ["engine", "onnxstep", "rules"])
def test_every_public_name_can_be_imported(package):
    module = importlib.import_module(package)
    assert set(module.__all__) <= set(dir(module))
    assert not [name for name in module.__all__ if inspect.ismodule(getattr(module, name))]


def test_a_command_can_start_its_worker_before_it_imports_numpy():
    code = "import sys, onnxstep.cli.main; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
