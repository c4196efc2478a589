"""The pages on writing rules are run: their files are written, and their commands compared."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from engine.equation import parse_equations
from engine.equation.functions import FUNCTIONS
from engine.pattern.parse import parse_pattern
from onnxstep.cli.main import main

ROOT = Path(__file__).parents[1]
TUTORIAL = (ROOT / "docs" / "writing-rules.md").read_text("utf-8")


@pytest.mark.parametrize("page", ["writing-rules.md", "onnxscript.md", "proofs.md"])
def test_the_commands_print_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    if page == "onnxscript.md":
        pytest.importorskip("onnxscript")
    monkeypatch.chdir(tmp_path)
    commands = 0
    text = (ROOT / "docs" / page).read_text("utf-8")
    for kind, file, body in re.findall(r"^```(\w*) ?(\S*)\n(.*?)^```", text, re.S | re.M):
        if file:
            Path(file).write_text(body, "utf-8")
        for example in re.split(r"^\$ ", body, flags=re.M)[1:] if kind == "console" else ():
            command, _, shown = example.partition("\n")
            words = [str(ROOT / w) if w.startswith("tests/") else w for w in shlex.split(command)]
            monkeypatch.setattr(sys, "argv", words)
            with pytest.raises(SystemExit) as ended:
                main()
            said = "".join(capsys.readouterr())
            pieces = (re.escape(piece.strip()) for piece in shown.split("..."))
            assert re.fullmatch(".*".join(pieces), said.strip(), re.S), f"{command}\n{said}"
            assert ended.value.code == ("Counterexample:" in shown)
            commands += 1
    assert commands >= (2 if page == "proofs.md" else 4)


def test_the_reference_is_the_language():
    table = TUTORIAL.partition("| Pattern | Matches |")[2].partition("\n\n")[0]
    patterns = re.findall(r"^\| `(.*?)` \|", table, re.M)
    assert len(patterns) > 12
    for pattern in patterns:
        parse_pattern(pattern.replace(r"\|", "|"))
    assert re.search(r"\| functions \| `(.*)`", TUTORIAL)[1].split() == list(FUNCTIONS)


def test_the_editors_examples_are_equations():
    from onnxstep.ui.panels.editor import CHEAT_SHEET

    assert len(parse_equations("\n".join(equation for equation, _ in CHEAT_SHEET))) == 5
