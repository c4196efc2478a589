"""A run whose steps a worker process checks has the same history as a plain one."""

from pathlib import Path

import pytest

from engine import Rule, Stepper, Verdict, load, optimize
from engine.check import Checker, RemoteChecker
from engine.diff import convert_in_steps
from engine.equation import parse_equations
from engine.model import to_proto
from engine.stepping import Breakpoints, pin_dims
from engine.stepping.run import run
from rules import select
from tests.tiny_models import graph

SAMPLES = sorted((Path(__file__).parents[1] / "sample_models").glob("*.onnx"))
BODY = """a = Identity(x); b = Neg(a); c = Neg(b); d = Abs(c); e = Transpose(d); f = Transpose(e);
g = Identity(f); h = Abs(g); y = Tanh(h)"""


def stepper(equations=""):
    rules = [*parse_equations(equations), *select("default")] if equations else select("default")
    return Stepper(graph("float[N,3] x", BODY), rules)


def history(done):
    steps = [(each.id, str(each), repr(each.outcome)) for each in done.steps]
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


def as_loaded(path):
    return Stepper(load(path), select("default"))


def pinned_and_converted(_):
    made = Stepper(graph("float[N,3] x", BODY), select("default"))
    convert_in_steps(made, 24)
    pin_dims(made, {"N": 2})
    return made


def with_a_body(_):
    branches = """y = If(on) <then_branch = t () => (float[N] a) { n = Neg(x) a = Neg(n) },
    else_branch = e () => (float[N] b) { i = Identity(x) b = Abs(i) }>"""
    return Stepper(graph("float[N] x, bool on", branches), select("default"))


@pytest.mark.parametrize(
    ("make", "path"),
    [(pinned_and_converted, None), (with_a_body, None), *((as_loaded, path) for path in SAMPLES)],
    ids=lambda each: getattr(each, "stem", None),
)
def test_the_worker_gives_every_verdict(make, path, monkeypatch):
    scouted, plain = make(path), make(path)
    run(plain)
    expected = history(plain)
    monkeypatch.delattr(Checker, "check")
    monkeypatch.delattr(Checker, "check_outputs")
    optimize(scouted)
    assert history(scouted) == expected


@pytest.mark.parametrize("call", ["add", "wait", "close"])
def test_a_lost_worker_loses_no_step_and_no_verdict(call, monkeypatch):
    method, killed = getattr(RemoteChecker, call), []

    def kill_first(remote, *arguments):
        killed.append(remote._worker.process.kill())
        return method(remote, *arguments)

    monkeypatch.setattr(RemoteChecker, call, kill_first)
    scouted, plain = stepper(), stepper()
    optimize(scouted)
    run(plain)
    assert killed
    assert history(scouted) == history(plain)


def test_the_stepper_matches_nothing_that_the_scout_has_matched(monkeypatch):
    scouted, graphs, attempt = stepper(), [], Rule.attempt
    monkeypatch.setattr(Rule, "attempt", lambda r, on, n: graphs.append(on) or attempt(r, on, n))
    optimize(scouted)
    assert not scouted.matches()
    assert graphs and not any(each is scouted.graph for each in graphs)
