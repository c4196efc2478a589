"""The cases of tests/cases, judged in process as tests/judge.py judges the command line."""

from pathlib import Path

import pytest

from engine import Stepper, optimize
from engine.files.load import from_proto
from engine.model.export import to_proto
from engine.stepping.run import Reason
from rules import select
from tests import judge

CASES = Path(__file__).parent / "cases"


def cases(*folders):
    paths = [path for folder in folders for path in sorted((CASES / folder).glob("*.onnxtxt"))]
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


def assert_passes(path, rules, check):
    original, marks = judge.load_case(path)
    stepper = Stepper(from_proto(original), select(marks.get("rules", rules)), check=check)
    assert optimize(stepper).stop.reason is Reason.NOTHING_LEFT
    result = to_proto(stepper.graph)
    assert judge.compare(original, result, nondeterministic="nondeterministic" in marks) is None
    expected = dict(item.split("=") for item in marks.get("expect", "").split())
    counts = judge.census(result.graph)
    assert {name: str(counts[name]) for name in expected} == expected


@cases("must_fire")
def test_the_rules_fire(path):
    assert_passes(path, "default", check=False)


@cases("traps")
@pytest.mark.parametrize("rules", ["default", "lower", "combine"])
def test_the_rules_own_guards_avoid_the_trap(path, rules):
    assert_passes(path, rules, check=False)


@cases("must_fire", "traps", "caught_by_checking")
def test_checking_leaves_out_the_steps_that_differ_and_no_others(path):
    assert_passes(path, "default", check=True)
