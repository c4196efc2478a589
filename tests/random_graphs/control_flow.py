"""Motifs with bodies, which are random graphs themselves and read the values around them."""

import numpy as np
from onnx import helper

from tests.random_graphs.builder import DoesNotRun


def graph_of(body, inputs, outputs):
    results = [
        body.Identity(each) if not any(each.name in n.output for n in body.nodes) else each
        for each in outputs
    ]
    return helper.make_graph(
        body.nodes,
        "body",
        [each.info(None) for each in inputs],
        [each.info(None) for each in results],
    )


def inside(g, *visible):
    if g.depth > 1:
        raise DoesNotRun
    return g.body(*visible)


def branch(g, x):
    if g.opset < 11:  # until then, both branches must give the same shape
        raise DoesNotRun
    flags = [np.array(flag) for flag in (True, False, False, True)]
    condition = g.constant(g.pick(flags)) if g.chance(0.4) else g.given(flags)
    bodies = [inside(g, x), inside(g, x)]
    then, otherwise = (graph_of(body, [], [body.grow(g.pick([1, 1, 2]))]) for body in bodies)
    return g.If(condition, then_branch=then, else_branch=otherwise)


def loop(g, x):
    counter, going = (g.variable([np.array(value)] * 4) for value in (0, True))
    carried = g.variable(x.arrays, exact=False)
    body = inside(g, carried)
    result = body.grow(g.pick([1, 2]))
    collected = [body.Shape(carried)] * g.chance(0.4)
    graph = graph_of(body, [counter, going, carried], [going, result, *collected])
    graph.input[0].CopyFrom(counter.info([]))
    graph.input[1].CopyFrom(going.info([]))
    trips = g.constant(g.pick([1, 2, 3]))
    return g.Loop(trips, g.constant(True), x, body=graph, outputs=1 + len(collected))[0]


def scan(g, x):
    if g.opset < 9 or not x.rank or not all(map(len, x.arrays)):
        raise DoesNotRun
    row = g.variable([np.asarray(array[0]) for array in x.arrays], exact=False)
    body = inside(g, row)
    result = body.grow(2)
    if not all(array.size for array in result.arrays):
        raise DoesNotRun
    graph = graph_of(body, [row], [result])
    graph.output[0].type.CopyFrom(result.info([None] * result.rank).type)  # Scan needs a rank
    return g.Scan(x, body=graph, num_scan_inputs=1)


MOTIFS = [branch, branch, loop, loop, scan]
