"""The gallery's data, the page of rules in the docs, and `onnxstep rules`."""

import os
import sys
from pathlib import Path

import pytest

from engine import Verdict
from onnxstep.catalogue import gallery
from onnxstep.catalogue.reference import reference
from onnxstep.cli.rules import rules
from rules.catalogue import RULES


def found(query):
    return [rule.name for rule in gallery.search(query)]


def test_the_docs_list_the_rules_as_they_are():
    page = (Path(__file__).parents[1] / "docs" / "rules.md").read_text(encoding="utf-8")
    assert page == reference(), "run: python -m onnxstep.catalogue.reference > docs/rules.md"


@pytest.mark.parametrize("name", RULES)
def test_every_example_gets_a_verdict_with_evidence(name):
    assert gallery.showcase(RULES[name]).step.verdict in (Verdict.IDENTICAL, Verdict.ROUNDING)


def test_a_search_covers_names_sets_reasons_and_the_ops_of_a_class():
    assert set(found(" ")) == set(RULES)
    assert found("BATCH norm lower") == ["lower_batch_norm"]
    assert "merge_transposes" in found("permutations")
    assert "sink_transpose_unary" in found("sigmoid")
    assert found("sigmoid")[0].startswith("fuse_hard_sigmoid")
    assert not found("no such words anywhere")


def test_the_source_shows_the_parts_of_a_pattern_that_are_shared():
    assert gallery.source(RULES["merge_transposes"]).startswith("@rule(")
    assert "Conv | ConvTranspose" in gallery.source(RULES["fuse_batch_norm_into_conv"])


def test_the_command_lists_each_rule_on_one_line_in_a_pipe(capsys, tmp_path):
    (tmp_path / "mine.txt").write_text("swap: Add(a, b) => Add(b, a)")
    rules([tmp_path / "mine.txt"])
    listed = capsys.readouterr().out
    lines = {line.split()[0]: line for line in listed.splitlines() if line.startswith("  ")}
    assert set(lines) == {*RULES, "swap"}
    assert all(rule.reason in lines[name] for name, rule in RULES.items())
    assert lines["broadcast_constant"].endswith("(By name only.)")
    assert "unsound: Wrong on purpose" in listed


def test_the_command_fits_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setitem(os.environ, "COLUMNS", "90")
    rules()
    assert max(map(len, capsys.readouterr().out.splitlines())) <= 90
