"""A step on one input of a node that has hundreds."""

import pytest

from engine import Rule, Stepper, optimize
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


@pytest.mark.parametrize("op", ["Concat<axis=0>", "Sum", "Max"])
def test_its_shape_is_not_inferred_again_for_each_input(op, monkeypatch):
    stepper = Stepper(wide(f"y = {op}(...)"), select("drop_identity"), check=False)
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


def test_it_is_merged_with_a_duplicate_that_steps_have_made():
    duplicate = ",".join(f"r{i}" for i in range(COUNT))
    model = wide(f"p = Concat<axis=0>(...); q = Concat<axis=0>({duplicate}); y = Mul(p, q)")
    stepper = Stepper(model, select("drop_identity,merge_duplicates"), check=False)
    optimize(stepper)
    assert [node.kind for node in stepper.graph.walk()].count("Concat") == 1


def test_it_is_not_merged_with_a_node_that_differs_in_its_last_input():
    others = ",".join(f"a{i}" for i in range(COUNT - 1))
    model = wide(f"p = Concat<axis=0>(...); q = Concat<axis=0>({others}, x); y = Mul(p, q)")
    stepper = Stepper(model, select("drop_identity,merge_duplicates"), check=False)
    optimize(stepper)
    assert [node.kind for node in stepper.graph.walk()].count("Concat") == 2


CHAINS = {
    "rewired": "r{i} = LeakyRelu<alpha={i}.5>(x); a{i} = Identity(r{i});",
    "merged": "a{i} = Tanh(x);",
    "folded": "c{i} = Constant<value=float[1,1] {{{i}}}>(); a{i} = Neg(c{i});",
    "late": "r{i} = LeakyRelu<alpha={i}.5>(v); a{i} = Transpose(r{i});",
}


def joined(chain, count):
    body = "".join(chain.format(i=i) for i in range(count))
    operands = ",".join(f"a{i}" for i in range(count))
    return graph("float[3,1] x, float[1,3] v", f"{body} y = Concat<axis=0>(x, {operands})")


@pytest.mark.parametrize("chain", CHAINS)
def test_it_is_not_matched_or_inferred_again_after_each_step(chain, monkeypatch):
    stepper = Stepper(joined(CHAINS[chain], 300), select("default"), check=False)
    visited, attempt, node_facts = [], Rule.attempt, infer.node_facts
    monkeypatch.setattr(Rule, "attempt", lambda *a: visited.append(a[2]) or attempt(*a))
    monkeypatch.setattr(infer, "node_facts", lambda *a: visited.append(a[1]) or node_facts(*a))
    optimize(stepper)
    assert len(stepper.steps) >= 300
    assert 0 < sum(node.is_wide for node in visited) < 50


@pytest.mark.parametrize("chain", CHAINS)
def test_the_tables_are_those_of_a_fresh_graph_at_every_step(chain):
    stepper = Stepper(joined(CHAINS[chain], 70), select("default"), check=False)
    optimize(stepper)
    steps = stepper.steps
    for step in (steps[-1], steps[-2], steps[5], steps[6], steps[60], steps[0]):
        stepper.goto(step)
        now, fresh = stepper.graph, stepper.graph.fork()
        infer_all(fresh)
        assert fresh.facts == now.facts
        for name in now.facts:
            readers = [node for node in now.walk() if name in node.inputs]
            assert now.readers(name) == {node.id: node for node in readers}
            assert now.siblings(name, "Concat") == [n for n in readers if n.kind == "Concat"]
