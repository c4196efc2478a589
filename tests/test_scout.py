"""A run that matches ahead in a thread takes the same steps as one that does not."""

import pytest

from engine import Stepper, Verdict, optimize
from engine.equation import parse_equations
from engine.model import to_proto
from engine.stepping import Breakpoints
from engine.stepping.run import run
from rules import select
from tests.tiny_models import graph

BODY = """a = Identity(x); b = Neg(a); c = Neg(b); d = Abs(c); e = Transpose(d); f = Transpose(e);
g = Identity(f); h = Abs(g); y = Tanh(h)"""


def stepper(equations=""):
    rules = [*parse_equations(equations), *select("default")] if equations else select("default")
    return Stepper(graph("float[N,3] x", BODY), rules)


def history(done):
    steps = [(each.id, str(each), each.outcome.verdict) for each in done.steps]
    return steps, to_proto(done.graph).SerializeToString(), done.check_outputs()


@pytest.mark.parametrize("equations", ["", "wrong: Abs(x) => x", "wrong: Tanh(x) => x"])
def test_the_history_is_that_of_a_plain_run(equations):
    scouted, plain, left_out = stepper(equations), stepper(equations), []
    result = optimize(scouted)
    run(plain, on_differs=left_out.append)
    assert history(scouted) == history(plain)
    assert list(map(str, result.left_out)) == list(map(str, left_out))
    assert bool(left_out) == bool(equations)


def test_a_breakpoint_leaves_no_trace_of_the_steps_beyond_it():
    scouted, plain = stepper(), stepper()
    breakpoints = Breakpoints(rules=["drop_identity"])
    optimize(scouted, breakpoints=breakpoints)
    run(plain, breakpoints)
    assert len(scouted.steps) == 2
    assert history(scouted) == history(plain)


def test_matches_are_offered_again_after_going_back():
    done = stepper()
    assert optimize(done).outputs.verdict is Verdict.IDENTICAL
    assert not done.matches()
    done.back()
    assert done.matches()
    done.goto(done.steps[0])
    assert list(map(str, done.matches())) == list(map(str, stepper().matches()))
