"""What the pictures show, read back from their SVG and DOT."""

import re
from itertools import combinations, pairwise
from typing import NamedTuple
from xml.etree import ElementTree

import pygraphviz
import pytest

from engine import Stepper, load
from engine.draw import (
    layout,
    near_miss_picture,
    pattern_picture,
    step_picture,
    window_picture,
)
from engine.files.load import from_proto, parse
from engine.files.save import to_bytes
from engine.workers import Pool
from onnxstep.catalogue.examples import example, near_miss
from onnxstep.samples import SAMPLES
from rules import select
from rules.catalogue import RULES
from tests import tiny_models
from tests.random_graphs import random_model

X = "float[2, 3] x"
ODD_NAMES = [
    "<img src=x>&amp;",
    "![a](b) __c__ `d`",
    '"]; a -> b [x="',
    r"\N \G \n ]]> \\",
    "input:0 onnx::Conv",
    "größe  大小",
]


class Box(NamedTuple):
    classes: set
    node: int | None
    words: str
    left: float
    top: float
    right: float
    bottom: float

    @property
    def middle(self):
        return (self.left + self.right) / 2


def groups(pane, kind):
    found = ElementTree.fromstring(pane).iter("g")
    return [group for group in found if kind in group.get("class").split()]


def boxes(pane, role="node"):
    found = []
    for group in groups(pane, "node"):
        rect = group.findall("rect")[-1]
        x, y, width, height = (float(rect.get(name)) for name in ("x", "y", "width", "height"))
        words = " ".join(piece for text in group.iter("text") for piece in text.itertext())
        node = group.get("data-node")
        classes = set(group.get("class").split())
        found.append(Box(classes, node and int(node), words, x, y, x + width, y + height))
    return [box for box in found if role in box.classes]


def words(pane, role="node"):
    return [box.words for box in boxes(pane, role)]


def titles(pane, role="node"):
    return sorted(text.split()[0] for text in words(pane, role))


def arrow_points(pane):
    """Points along every arrow."""
    for group in groups(pane, "arrow"):
        numbers = list(map(float, re.findall(r"-?\d+", group.find("path").get("d"))))
        points = [complex(x, y) for x, y in zip(numbers[::2], numbers[1::2], strict=True)]
        for start, _ in pairwise(range(0, len(points), 3)):
            a, b, c, d = points[start : start + 4]
            for t in (step / 12 for step in range(13)):
                yield a * (1 - t) ** 3 + 3 * t * (1 - t) * (b * (1 - t) + c * t) + d * t**3


def assert_tidy(pane):
    drawn = boxes(pane)
    for a, b in combinations(drawn, 2):
        assert a.right <= b.left or b.right <= a.left or a.bottom <= b.top or b.bottom <= a.top
    for point in arrow_points(pane):
        for box in drawn:
            assert not (
                box.left + 2 < point.real < box.right - 2
                and box.top + 2 < point.imag < box.bottom - 2
            ), f"an arrow runs through {box.words}"


def picture_of_preview(stepper, match):
    preview = stepper.preview(match)
    return step_picture(stepper.graph_at(preview), preview.patch)


def assert_shows_step(stepper, match):
    """Applies the match."""
    preview = picture_of_preview(stepper, match)
    patch = stepper.apply(match).patch
    picture = step_picture(stepper.graph, patch)
    assert picture.panes == preview.panes
    before, after = picture.panes
    assert not boxes(before, "added") and not boxes(after, "removed")
    for pane, role, nodes in ((before, "removed", patch.removed), (after, "added", patch.added)):
        assert_tidy(pane)
        drawn = {box.node for box in boxes(pane, role)}
        assert drawn - {None} <= {node.id for node in nodes}
        assert None in drawn or drawn >= {node.id for node in nodes if not node.tensor}
    places = {box.node: box for box in boxes(after)}
    for box in boxes(before, "op"):
        if "removed" not in box.classes:
            assert places[box.node].top == box.top
            assert places[box.node].middle == pytest.approx(box.middle, abs=1.5)
    return picture


def first_step(graph, rules="default"):
    stepper = Stepper(graph, select(rules), check=False)
    return assert_shows_step(stepper, stepper.next_match())


def drawn_by_graphviz(dot):
    svg = pygraphviz.AGraph(string=dot).draw(format="svg", prog="dot")
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def chain(length):
    return "t0 = Relu(x);" + "".join(f"t{i + 1} = Sin(t{i});" for i in range(length))


@pytest.mark.parametrize("name", SAMPLES)
def test_every_step_of_a_sample(name):
    stepper = Stepper(load(SAMPLES[name]), select("default,combine"), check=False)
    assert_tidy(window_picture(stepper.graph).panes[0])
    while (match := stepper.next_match()) and stepper.current.number < 20:
        assert_shows_step(stepper, match)
    assert stepper.current.number > 0


@pytest.mark.parametrize("seed", range(6))
def test_every_step_of_a_random_graph(seed):
    stepper = Stepper(from_proto(random_model(seed)[0]), select("default"), check=False)
    assert_tidy(window_picture(stepper.graph).panes[0])
    while match := stepper.next_match():
        assert_shows_step(stepper, match)


@pytest.mark.parametrize("name", RULES)
def test_every_rule_on_its_example_and_its_near_miss(name):
    rule, graph = RULES[name], example(name).load()
    assert_shows_step(Stepper(graph, [rule], check=False), example(name).attempt(rule, graph))

    graph = near_miss(name).load()
    miss = near_miss(name).attempt(rule, graph)
    (around,) = near_miss_picture(graph, miss).panes
    assert [box.node for box in boxes(around, "failed")] == [(miss.failure.node or miss.node).id]
    (pattern,) = pattern_picture(rule.pattern, miss.failure.part, miss.checks).panes
    assert bool(boxes(pattern, "failed")) == (miss.failure.part is not None)
    assert_tidy(pattern)


def test_a_fusion_shows_shapes_and_which_weights_are_new():
    graph = tiny_models.graph(
        "float[N, 2, 4, 4] x",
        "c = Conv(x, w); y = Add(c, b)",
        "float[3, 2, 1, 1] w; float[3, 1, 1] b",
    )
    before, after = first_step(graph, "fuse_shift_into_conv").panes
    assert words(before, "removed") == [
        "Conv c W [3, 2, 1, 1] [N, 3, 4, 4]",
        "Add y B [3, 1, 1] [N, 3, 4, 4]",
    ]
    (conv,) = boxes(after, "added")
    assert (
        conv.words.endswith(" W [3, 2, 1, 1] new B [3] [N, 3, 4, 4]") and "new W" not in conv.words
    )
    assert conv.top == boxes(before, "removed")[0].top
    assert words(after, "terminal") == ["x input [N, 2, 4, 4]", "y output"]


def test_removed_and_added_differ_in_more_than_colour():
    picture = first_step(tiny_models.graph(X, "a = Flatten(x); y = Relu(a)"), "flatten_to_reshape")
    signs = [re.search(r'class="sign" d="M[-\d ]+(.*?)"', pane)[1] for pane in picture.panes]
    assert signs[0] != signs[1]
    assert re.search(r"\.removed rect \{[^}]*stroke-dasharray", picture.svg)


@pytest.mark.parametrize(
    ("body", "arrow"),
    [
        ("a = Identity(x); y = Relu(a)", ("x", "Relu")),
        ("a = Relu(x); y = Identity(a)", ("Relu", "y")),
        ("a = Relu(x); b = Identity(a); y = Neg(b)", ("Relu", "Neg")),
    ],
)
def test_the_new_connection_is_drawn_when_a_node_is_dropped(body, arrow):
    after = first_step(tiny_models.graph(X, body), "drop_identity").scenes["After"]
    added = [each for each in after.arrows if each.role == "added"]
    assert [(after.boxes[a.source].title, after.boxes[a.target].title) for a in added] == [arrow]


def test_an_input_and_a_neighbour_that_reads_it_are_joined_in_both_panes():
    graph = tiny_models.graph(X, "a = Neg(x); s = Shape(x); y = Reshape(a, s)")
    for scene in first_step(graph, "drop_identity_reshape").scenes.values():
        joined = {tuple(scene.boxes[key].title for key in arrow[:2]) for arrow in scene.arrows}
        assert ("x", "Neg") in joined


def test_operands_are_named_where_their_order_matters():
    graph = tiny_models.graph(f"{X}, float[2, 3] z", "a = Sub(z, x); y = Add(a, x)")
    scene = window_picture(graph).scenes["Graph"]
    named = {(scene.boxes[each.source].title, each.operand) for each in scene.arrows}
    assert {pair for pair in named if pair[1]} == {("z", "A"), ("x", "B")}


def test_a_number_near_one_is_not_shown_as_one():
    graph = tiny_models.graph(X, "y = Mul(x, c)", "float c = {1.00001}")
    assert "B = 1.00001" in words(window_picture(graph).panes[0], "op")[0]


def test_bodies_are_framed_and_custom_ops_are_drawn():
    branches = """<then_branch = a () => (float[2, 3] t) {
                       u = Identity(x) t = custom.Spin<turns = 2>(u)},
                   else_branch = b () => (float[2, 3] e) {e = Neg(x)}>"""
    graph = tiny_models.graph(f"{X}, bool c", f"y = If(c) {branches}")
    (whole,) = window_picture(graph).panes
    assert len(groups(whole, "frame")) == 2
    assert titles(whole, "op") == ["Identity", "If", "Neg", "custom.Spin"]
    for pane in first_step(graph, "drop_identity").panes:
        assert "then_branch of If" in pane and "else_branch" not in pane and "turns = 2" in pane


def test_a_value_with_thousands_of_readers_is_drawn_small():
    readers = "".join(f"r{i} = Neg(b);" for i in range(2000))
    graph = tiny_models.graph(X, f"a = Relu(x); b = Identity(a); {readers} y = Abs(b)")
    assert len(window_picture(graph, size=40).nodes) == 40
    for pane in first_step(graph, "drop_identity").panes:
        assert words(pane, "note") == ["1,999 more readers"] and len(boxes(pane)) <= 5


def test_the_middle_of_a_large_patch_shares_one_box():
    before, _ = first_step(tiny_models.graph(X, chain(300) + "y = Neg(x)"), "drop_dead").panes
    (lump,) = words(before, "stack")
    assert int(lump.split()[0]) + len(boxes(before, "op")) == 301 and len(boxes(before)) < 12


def test_a_window_surrounds_its_centre_and_marks_the_open_matches():
    graph = tiny_models.graph(
        X, chain(300).replace("t150 = Sin", "t150 = Identity") + "y = Neg(t300)"
    )
    matches = Stepper(graph, select("drop_identity"), check=False).matches()
    picture = window_picture(graph, graph.producer("t149"), matches, size=21)
    assert {graph.nodes[id].label for id in picture.nodes} == {f"t{i}" for i in range(139, 160)}
    (marked,) = boxes(picture.panes[0], "open")
    assert marked.node == graph.producer("t150").id and "drop_identity" in marked.words


def test_a_model_without_nodes_is_drawn():
    (pane,) = window_picture(tiny_models.graph(X, "", outputs="x")).panes
    assert words(pane) == ["x input [2, 3]", "x output"]


def test_the_failing_part_of_a_pattern_is_marked():
    rule = RULES["merge_transposes"]
    graph = tiny_models.graph(X, "a = Relu(x); y = Transpose<perm = [1, 0]>(a)")
    miss = rule.attempt(graph, graph.producer("y"))
    (pattern,) = pattern_picture(rule.pattern, miss.failure.part).panes
    (inner,), (outer,) = boxes(pattern, "failed"), boxes(pattern, "matched")
    assert inner.words.startswith("Transpose") and inner.top < outer.top
    assert titles(near_miss_picture(graph, miss).panes[0], "failed") == ["Relu"]


def test_drawing_changes_neither_the_model_nor_its_open_matches():
    stepper = Stepper(load(SAMPLES["if_branches"]), select("default"), check=False)
    step = stepper.apply(stepper.next_match())
    graph, matches = stepper.graph, stepper.matches()
    state = to_bytes(graph), dict(graph.facts), graph.version, graph.next_id
    step_picture(graph, step.patch)
    for match in matches:
        picture_of_preview(stepper, match)
    assert (to_bytes(graph), graph.facts, graph.version, graph.next_id) == state
    assert matches and stepper.matches() == matches


def named(name):
    model = tiny_models.model(X, "a = Identity(x); y = Relu(a)")
    model.graph.node[0].name = model.graph.node[0].input[0] = model.graph.input[0].name = name
    return first_step(from_proto(model), "drop_identity")


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_appear_as_typed(name):
    picture = named(name)
    assert words(picture.panes[0])[0] == f"Identity {name} [2, 3]"
    assert len(boxes(picture.panes[0])) == 3
    assert name in ElementTree.fromstring(picture.svg).itertext()
    assert name in [text.replace("\xa0", " ").strip() for text in drawn_by_graphviz(picture.dot)]
    assert len(pygraphviz.AGraph(string=picture.dot)) == 5


def test_control_characters_appear_as_escapes():
    picture, shown = named("a\x1b[2J\x00\n\u202e"), r"a\x1b[2J\x00\n\u202e"
    assert shown in ElementTree.fromstring(picture.svg).itertext()
    assert shown in map(str.strip, drawn_by_graphviz(picture.dot))


def test_a_very_long_name_is_cut():
    picture = named("long/" * 20_000 + "end")
    assert len(picture.svg) + len(picture.dot) < 20_000
    assert re.match(r"Identity ….*long/end ", words(picture.panes[0])[0])


def test_a_long_shape_keeps_its_rank_and_its_numbers():
    dims = ", ".join(f'"p2o.DynamicDimension.{axis}"' for axis in range(4))
    text = f"g (float[{dims}, 77] x) => (float[] y) {{ y = Relu(x) }}"
    picture = window_picture(parse(f'<ir_version: 8, opset_import: ["" : 17]> {text}'))
    shapes = [
        each for each in ElementTree.fromstring(picture.svg).itertext() if each.startswith("[")
    ]
    assert shapes and all(each.count(",") == 4 and each.endswith("77]") for each in shapes)


def test_the_files_stand_alone():
    picture = window_picture(load(SAMPLES["if_branches"]))
    root = ElementTree.fromstring(picture.svg)
    assert root.tag == "{http://www.w3.org/2000/svg}svg" and int(root.get("width")) > 0
    assert "fill: #" in root.find("{*}style").text
    assert not re.search(r"var\(|light-dark|href|url\(", picture.svg)
    assert {"If", "then_branch of If", "[batch, 3, 8, 8]"} <= set(
        map(str.strip, drawn_by_graphviz(picture.dot))
    )


def test_a_killed_graphviz_worker_is_replaced():
    graph = load(SAMPLES["resnet_block"])
    expected = window_picture(graph).panes
    killed = list(layout.POOL.idle)
    for worker in killed:
        worker.process.kill()
    layout._remembered.cache_clear()
    assert killed and window_picture(graph).panes == expected


def test_a_picture_says_so_when_graphviz_keeps_failing(monkeypatch, tmp_path):
    crashing = tmp_path / "crashing.py"
    crashing.write_text("import os\n\ndef lay_out(dot):\n    os._exit(1)\n")
    monkeypatch.setattr(layout, "POOL", Pool(crashing, size=1))
    layout._remembered.cache_clear()
    assert "Graphviz failed: crashed" in window_picture(load(SAMPLES["resnet_block"])).panes[0]
