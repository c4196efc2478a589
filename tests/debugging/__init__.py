"""Models for the tests of explanations, blame and traces, and a way to run commands on them."""

import io
import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from onnxstep.cli import main as cli

FOLDER = Path(__file__).parent
CONVS = FOLDER / "convs.onnxtxt"
TRANSPOSES = FOLDER / "transposes.onnxtxt"
NEGATIVE_ZERO = FOLDER / "negative_zero.onnxtxt"
STORED_MODEL = FOLDER / "version_1.onnxtxt"
STORED_TRACE = FOLDER / "version_1.trace.json"


class Done(NamedTuple):
    code: int
    out: str
    err: str


def onnxstep(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["onnxstep", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        cli.main()
    return Done(stop.value.code or 0, out.getvalue(), err.getvalue())


def choose(tab, label, words):
    """Type into a select box of the app, and confirm."""
    tab.settle()
    box = tab.page.get_by_role("combobox", name=label).last
    box.click()
    box.fill(words)
    whole_word = re.compile(rf"\b{words}\b")
    tab.page.get_by_role("option").filter(has_text=whole_word).first.click()
    tab.settle()
