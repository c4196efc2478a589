"""What a report holds. tests/browser/test_report_page.py pages through one."""

import html
import re
import subprocess
import sys

import pytest

from engine import Stepper, load, optimize
from engine.equation import parse_equations
from engine.files.save import to_bytes
from onnxstep.report import write_report
from onnxstep.samples import SAMPLES
from rules import select
from tests import tiny_models

WRONG = "wrong: Relu(x) => Abs(x)"


def headlines(report):
    found = re.findall(r'<template class="step"><h2 class="">(.*?)</h2>', report)
    return [html.unescape(re.sub("<.*?>", "|", each)).split(" |")[0] for each in found]


def optimized(body):
    rules = [*parse_equations(WRONG), *select("drop_identity")]
    stepper = Stepper(tiny_models.graph("float[2, 3] x", body), rules)
    optimize(stepper)
    return stepper


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a = Relu(x); b = Identity(a); y = Neg(b)", ["Left out: wrong", "Step 1: drop_identity"]),
        ("a = Identity(x); b = Neg(a); y = Relu(b)", ["Step 1: drop_identity", "Left out: wrong"]),
    ],
)
def test_steps_that_were_left_out_have_a_page_but_do_not_count(body, expected):
    report = write_report(optimized(body), "tiny")
    assert headlines(report) == expected
    assert "3 → 2 nodes in 1 step<" in report
    assert re.search("against the original model&#x27;s</b> <[^>]*>= identical", report)


def test_a_run_without_steps_has_a_summary():
    report = write_report(optimized("y = Neg(x)"), "tiny")
    assert headlines(report) == [] and "1 node, and no step taken" in report


def test_the_whole_branch_is_reported_and_the_stepper_stays_where_it_was():
    stepper = optimized(
        "a = Identity(x); b = Relu(a); c = Identity(b); d = Identity(c); y = Neg(d)"
    )
    stepper.back()
    stepper.back()
    state = stepper.current, stepper.timeline(), to_bytes(stepper.graph), len(stepper.matches())
    assert headlines(write_report(stepper, "tiny"))[-1] == "Step 3: drop_identity"
    assert state == (
        stepper.current,
        stepper.timeline(),
        to_bytes(stepper.graph),
        len(stepper.matches()),
    )


def test_the_same_history_gives_the_same_report():
    reports = set()
    for _ in range(2):
        stepper = Stepper(load(SAMPLES["transformer_layer"]), select("default"), check=False)
        optimize(stepper)
        reports.add(write_report(stepper, "layer"))
    assert len(reports) == 1


def test_a_report_needs_no_streamlit():
    check = "import sys, onnxstep.report; sys.exit('streamlit' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
