"""A step on one input of a node that has hundreds."""

from engine import Stepper, optimize
from engine.shapes import infer, infer_all
from rules import select
from tests.tiny_models import graph

COUNT = 100


def wide(last):
    body = "".join(
        f"r{i} = LeakyRelu<alpha={i + 2}.0>(x); a{i} = Identity(r{i});" for i in range(COUNT)
    )
    operands = ",".join(f"a{i}" for i in range(COUNT))
    return graph("float[N,3] x", body + last.replace("...", operands))


def test_its_shape_is_not_inferred_again_for_each_input(monkeypatch):
    stepper = Stepper(wide("y = Concat<axis=0>(...)"), select("drop_identity"), check=False)
    inferred, node_facts = [], infer.node_facts
    monkeypatch.setattr(infer, "node_facts", lambda *a: inferred.append(a[1]) or node_facts(*a))
    optimize(stepper)
    assert len(stepper.steps) == COUNT + 1 and not inferred
    fresh = stepper.graph.fork()
    infer_all(fresh)
    assert fresh.facts == stepper.graph.facts


def test_its_readers_are_right_after_steps_and_after_undoing_them():
    stepper = Stepper(wide("y = Sum(...)"), select("drop_identity"), check=False)
    optimize(stepper)
    for step in (stepper.current, stepper.steps[40], stepper.steps[0]):
        stepper.goto(step)
        total = stepper.graph.producer("y")
        assert all(list(stepper.graph.readers(name).values()) == [total] for name in total.inputs)
        assert len(stepper.matches()) == COUNT - step.number


def test_it_is_merged_with_a_twin_that_steps_have_made():
    twin = ",".join(f"r{i}" for i in range(COUNT))
    model = wide(f"p = Concat<axis=0>(...); q = Concat<axis=0>({twin}); y = Mul(p, q)")
    stepper = Stepper(model, select("drop_identity,merge_duplicates"), check=False)
    optimize(stepper)
    assert [node.kind for node in stepper.graph.walk()].count("Concat") == 1
