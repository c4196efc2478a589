"""The stepper: open matches, going back, branches, and why a run ends."""

import pytest

from engine import BadInput, Stepper, op, optimize, rule
from engine.files.save import to_bytes
from engine.rewrite import RuleFault
from engine.stepping.run import Breakpoints, Reason, run
from rules import select
from tests.tiny_models import graph

BODY = """a = Identity(x); b = Tanh(a); c = Transpose(b); d = Transpose(c)
    e = Sigmoid(d); f = Mul(e, one); y = Relu(f)"""
RULES = "drop_identity,merge_transposes,drop_neutral_operand"


def three_matches():
    return Stepper(graph("float[2,3] x", BODY, "float one = {1}"), select(RULES))


def test_listing_matches_applies_none():
    stepper = three_matches()
    original = to_bytes(stepper.graph)
    assert [match.rule.name for match in stepper.matches()] == RULES.split(",")
    assert to_bytes(stepper.graph) == original


def test_another_match_after_going_back_starts_a_branch_and_keeps_the_old_one():
    stepper = three_matches()
    run(stepper)
    end, result = stepper.current, to_bytes(stepper.graph)
    stepper.goto(stepper.steps[1])
    branch = stepper.apply(stepper.matches()[-1])
    assert stepper.steps[1].children == [stepper.steps[2], branch]
    assert stepper.timeline() == [*stepper.steps[:2], branch]
    stepper.goto(end)
    assert to_bytes(stepper.graph) == result
    assert stepper.matches() == []


def test_back_and_forward_stop_at_the_ends_and_reuse_steps():
    stepper = three_matches()
    assert (stepper.back(), stepper.forward()) == (False, False)
    step = stepper.apply(stepper.next_match())
    assert stepper.back()
    assert stepper.apply(stepper.next_match()) is step
    assert len(stepper.steps) == 2


def test_a_match_that_was_used_up_is_refused():
    stepper = three_matches()
    first, second, _ = stepper.matches()
    stepper.apply(first)
    stepper.apply(second)  # listed before the first was applied, and still good
    with pytest.raises(BadInput, match="no longer matches"):
        stepper.apply(first)


@pytest.mark.parametrize(
    ("name", "steps"), [("merge_transposes", 2), ("f", 3), ("identical", 1), ("y", 3)]
)
def test_a_breakpoint_stops_a_run(name, steps):
    stepper = three_matches()
    stop = run(stepper, Breakpoints.named([name], stepper))
    assert stepper.current.number == steps
    assert stop.reason is (Reason.NOTHING_LEFT if name == "y" else Reason.BREAKPOINT)


def test_rules_that_undo_each_other_are_named():
    @rule("Mul(x, full(2))")
    def to_add(x):
        return op.Add(x, x)

    @rule("Add(x, x)")
    def to_mul(x):
        return op.Mul(x, 2.0)

    model = graph("float[2] x", "a = Mul(x, two); y = Relu(a)", "float two = {2}")
    stop = run(Stepper(model, [to_add, to_mul]))
    assert stop.reason is Reason.CYCLE
    assert "to_add" in stop.detail and "to_mul" in stop.detail


def test_merging_equal_weights_is_no_circle():
    constants = "; ".join(f"float[600] w{i} = {{{', '.join(['2', '3'] * 300)}}}" for i in range(3))
    model = graph("float[600] x", "a = Pow(x, w0); b = Pow(a, w1); y = Pow(b, w2)", constants)
    stepper = Stepper(model, select("merge_duplicate_weights"), check=False)
    assert run(stepper).reason is Reason.NOTHING_LEFT
    assert stepper.current.number == 2


def test_a_rule_that_grows_the_graph_for_ever_meets_the_step_limit():
    @rule("Relu(x)")
    def double(x):
        return op.Relu(op.Abs(op.Relu(x)))

    stepper = Stepper(graph("float[2] x", "y = Relu(x)"), [double], check=False)
    assert run(stepper).reason is Reason.STEP_LIMIT


def test_a_rule_that_raises_changes_nothing_and_is_shown_its_line():
    @rule("Tanh(x)")
    def careless(x):
        return op.Mul(x, 1 / 0)

    stepper = three_matches()
    stepper.set_rules([careless])
    original = to_bytes(stepper.graph)
    with pytest.raises(RuleFault, match=r"ZeroDivisionError.*return op.Mul\(x, 1 / 0\)"):
        run(stepper)
    assert (to_bytes(stepper.graph), len(stepper.steps)) == (original, 1)
    result = optimize(stepper, forgive=[careless])
    assert (result.stop.reason, len(result.faults)) == (Reason.NOTHING_LEFT, 1)
