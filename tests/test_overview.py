"""A run at a glance: groups of steps, modules, what is left, and names that last."""

import re

import onnx
import pytest

import onnxstep
from engine import Stepper, optimize
from engine.draw import FoldedGraph, what_it_does
from engine.explain import search_removed
from engine.files.load import from_proto
from engine.overview import Modules, Remedy, groups, leftovers, switched_off, where
from onnxstep.report import write_report
from onnxstep.samples import SAMPLES
from onnxstep.wording.leftovers import what_is_left
from rules import select
from tests.debugging import NEGATIVE_ZERO
from tests.tiny_models import model


def layers(count, name=lambda layer, op: f"/encoder/layer.{layer}/{op}", size=3):
    """Each layer is an Identity and then Sigmoids, around a shortcut."""
    lines = []
    for n in range(count):
        lines += [f"v{n}_0 = Identity(v{n})"]
        lines += [f"v{n}_{k} = Sigmoid(v{n}_{k - 1})" for k in range(1, size)]
        lines += [f"v{n + 1} = Sub(v{n}, v{n}_{size - 1})"]
    proto = model("float[2] v0", "; ".join([*lines, f"y = Relu(v{count})"]))
    for index, node in enumerate(proto.graph.node[:-1]):
        node.name = name(index // (size + 1), f"{node.op_type}_{index}")
    return proto


@pytest.mark.parametrize(
    ("paths", "words"),
    [
        ([f"encoder/layer.{n}/attention" for n in range(6)], "encoder/layer.0 to 5"),
        (
            ["embeddings/norm", "encoder/layer.1/a", "encoder/layer.1/b"],
            "embeddings/norm, encoder/layer.1",
        ),
        (["flows.3", "flows.7", "flows.5"], "flows.3, 5 and 7"),
        (list("abcde"), "a, b, c and 2 more"),
    ],
)
def test_many_modules_in_a_few_words(paths, words):
    assert where(tuple(path.split("/")) for path in paths) == words


def test_steps_are_grouped_and_placed_and_modules_know_how_much_changed():
    result = onnxstep.optimize(layers(6))
    (group,) = groups(result.steps)
    modules = Modules(result.stepper.original)
    placement = modules.along(result.steps[-1])
    assert (len(group.steps), group.kind.change, group.nodes_gained) == (
        6,
        "Identity → nothing",
        -6,
    )
    assert where(placement.of_step.values()) == "encoder/layer.0 to 5"
    assert modules.repeats["encoder", "layer.4"] == ("encoder", "layer.0")
    assert (placement.changed["encoder", "layer.4"], modules.sizes["encoder", "layer.4"]) == (1, 4)

    def titles(*unfolded):
        picture = FoldedGraph(result.stepper.graph, modules, placement, unfolded, {}).picture()
        return [box.title for box in picture.scenes["Graph"].boxes.values()]

    assert titles() == ["encoder", "Relu", "v0", "y"]
    inside = ["layer.0", "Sigmoid", "Sigmoid", "Sub", "layer.2"]
    assert titles(("encoder",), ("encoder", "layer.1"))[:5] == inside


def test_modules_come_from_the_exporters_metadata():
    proto = layers(2, lambda *_: "")
    scopes = "['', 'model', 'model.layers.0', 'sigmoid']"
    onnx.helper.set_metadata_props(proto.graph.node[1], {"pkg.torch.onnx.name_scopes": scopes})
    assert Modules(from_proto(proto)).sizes["model", "layers.0"] == 1


def test_without_names_blocks_end_where_the_graph_is_narrow():
    modules = Modules(from_proto(layers(12, lambda *_: "", size=7)))
    assert [modules.sizes[f"block {n}",] for n in range(1, 10)] == [8] * 9
    assert modules.repeats["block 3",] == ("block 1",)


def test_steps_that_differ_or_are_unchecked_come_first():
    stepper = onnxstep.Stepper(layers(3), ["drop_identity", "wrong: Relu(x) => Neg(x)"])
    while match := stepper.next_match():
        stepper.apply(match)
    assert [each.kind.name for each in groups(stepper.steps[1:])] == ["wrong", "drop_identity"]


def gelus():
    body = "a = Div(x, root); b = Erf(a); c = Add(b, one); d = Mul(x, c); y = Mul(d, half)"
    constants = "float root = {1.4142135}, float one = {1}, float half = {0.5}"
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    return onnx.parser.parse_model(
        f"{header} g (float[4] x) => (float[4] y) <{constants}> {{ {body.replace(';', ' ')} }}"
    )


def test_what_is_left_names_its_remedy_and_follows_the_steps():
    (first, *_) = what_is_left(onnxstep.optimize(gelus()).stepper)
    assert (first.rule.name, first.remedy, first.opset) == ("fuse_gelu", Remedy.CONVERT, 20)
    assert (len(first.nodes), first.at_stake) == (1, 4)
    assert what_is_left(onnxstep.optimize(gelus(), opset=first.opset).stepper) == []
    remedies = [each.remedy for each in what_is_left(onnxstep.optimize(NEGATIVE_ZERO).stepper)]
    assert Remedy.OFFER_AGAIN in remedies
    (off,) = switched_off(from_proto(layers(3)), select("drop_identity"))
    assert (off.remedy, off.at_stake) == (Remedy.SWITCH_ON, 3)


def test_every_link_of_a_reports_overview_leads_to_a_page():
    result = onnxstep.optimize(SAMPLES["transformer_layer"])
    page = write_report(result.stepper, "title")
    overview = page[page.index('class="overview"') : page.index('<article id="step"')]
    pages = {int(number) for number in re.findall(r'href="#(\d+)"', overview)}
    assert pages == set(range(1, len(result.steps) + 1))
    assert all(words in overview for words in ("FLOPs", "What is left", "Ops before and after"))


def test_new_nodes_keep_the_names_and_metadata_of_those_they_replace():
    proto = onnx.load(SAMPLES["resnet_block"])
    conv = next(node for node in proto.graph.node if node.name == "stem_conv")
    onnx.helper.set_metadata_props(conv, {"source": "model.py:7"})
    result = onnxstep.optimize(proto)
    by_name = {node.name: node for node in result.model.graph.node}
    assert by_name.keys() <= {node.name for node in proto.graph.node}
    assert by_name["stem_conv"].metadata_props[0].value == "model.py:7"
    ((_, step),) = search_removed(result.steps[-1], "stem_bn")
    assert step.origin.name == "fuse_batch_norm_into_conv"


def test_every_op_of_onnx_has_a_line_on_what_it_does():
    graph = from_proto(model("float[2] x", "y = Relu(x)"))
    (node,) = graph.walk()
    for schema in onnx.defs.get_all_schemas():
        if not schema.domain and onnx.defs.has(schema.name, graph.opset):
            node.op_type = schema.name
            line = what_it_does(graph, node)
            assert 8 < len(line) < 200 and "http" not in line, schema.name


def test_what_is_left_counts_a_pair_that_lies_within_a_larger_near_miss_too():
    body = """a = MatMul(x, w); b = Add(a, bias); c = Div(b, two); d = Mul(c, b)
        e = MatMul(d, w); y = Add(e, bias)"""
    original = model("float[N,3,4] x", body, "float[4,4] w; float[4] bias; float two = {3}")
    optimize(stepper := Stepper(from_proto(original), select("default"), check=False))
    counts = {each.rule.name: len(each.nodes) for each in leftovers(stepper)}
    assert (counts["fuse_scale_into_matmul"], counts["fuse_matmul_add"]) == (1, 2)
