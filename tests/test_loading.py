"""Files as users bring them: the bad ones name their cause, the unusual ones simply work."""

import pickle
import re
import zipfile

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from engine import BadInput, Stepper, Verdict, limits, load, optimize, save
from engine.diff import convert_in_steps
from engine.files.convert import convert_opset
from engine.files.load import from_proto, load_upload, parse
from engine.files.save import to_bytes
from engine.model.export import to_proto
from rules import select
from tests import judge
from tests.tiny_models import model

TEXT = """<ir_version: 8, opset_import: ["" : 17]>
g (float[N,3] x) => (float[N,3] y) {
    a = Identity(x)
    y = Relu(a)
}
"""


def dense():
    body = "a = MatMul(x, w); b = Identity(a); y = Relu(b)"
    return model("float[N,200] x", body, "float[200,100] w")


def optimised(graph):
    stepper = Stepper(graph, select("default"))
    result = optimize(stepper)
    assert {step.verdict for step in stepper.steps} <= {Verdict.IDENTICAL, Verdict.ROUNDING}
    assert result.outputs.verdict in (Verdict.IDENTICAL, Verdict.ROUNDING)
    assert len(stepper.steps) > 1
    return onnx.ModelProto.FromString(to_bytes(graph))


def with_external_data(folder, location="weights.bin"):
    folder.mkdir(exist_ok=True)
    onnx.save(dense(), folder / "m.onnx", save_as_external_data=True, location="weights.bin")
    proto = onnx.load(folder / "m.onnx", load_external_data=False)
    proto.graph.initializer[0].external_data[0].value = location
    (folder / "m.onnx").write_bytes(proto.SerializeToString())
    return folder / "m.onnx"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:12\nsize 9\n", "Git LFS pointer"),
        (pickle.dumps({"weight": 1}), "PyTorch checkpoint"),
        (b"\x14\0\0\0ORTM" + bytes(40), ".ort format"),
        (b"<!DOCTYPE html><html></html>", "web page"),
        (b"just some words", "not an ONNX model"),
        (TEXT.replace("Relu(a)", "Relu(a").encode(), "not valid ONNX text"),
    ],
)
def test_a_file_that_is_no_model_is_named_for_what_it_is(tmp_path, content, cause):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        load(tmp_path / "m.onnx")


def test_a_zipped_checkpoint_is_recognised(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.onnx", "w") as archive:
        archive.writestr("archive/data.pkl", "")
    with pytest.raises(BadInput, match="PyTorch checkpoint"):
        load(tmp_path / "m.onnx")


def test_a_file_cut_anywhere_is_refused(tmp_path):
    made = model("float[2] x", "y = Add(x, w)", "float[2] w")
    del made.opset_import[1:]
    whole = made.SerializeToString()
    for length in range(1, len(whole)):
        (tmp_path / "m.onnx").write_bytes(whole[:length])
        with pytest.raises(BadInput, match="truncated"):
            load(tmp_path / "m.onnx")


def test_damaged_files_are_refused_or_stepped_but_never_crash(tmp_path):
    rng = np.random.default_rng(0)
    body = """t = Transpose<perm=[1,0]>(x); r = Reshape(t, s); c = Cast<to=1>(r); a = Add(c, w)
        y = If(flag) <then_branch = t () => (float[6] p) { p = Relu(a) },
                      else_branch = e () => (float[6] q) { q = Identity(a) }>"""
    whole = model("float[2,3] x, bool flag", body, "int64[1] s = {6}; float[6] w")
    refused = 0
    for _ in range(400):
        damaged = np.frombuffer(whole.SerializeToString(), np.uint8).copy()
        damaged[rng.integers(len(damaged))] = rng.integers(rng.choice([20, 256]))
        (tmp_path / "m.onnx").write_bytes(damaged.tobytes())
        try:
            graph = load(tmp_path / "m.onnx")
            optimize(Stepper(graph, select("default"), check=False))
            to_bytes(graph)
        except BadInput:
            refused += 1
    assert 0 < refused < 400


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Identity(x)", "Add(x, y)", "cycle"),
        ("Identity(x)", "Identity(z)", 'Nothing produces "z"'),
        ("y = Relu", "a = Relu", 'Two nodes produce "a"'),
        ("Relu(a)", "Relu(a, a)", "not valid at opset 17"),
        (": 17", ": 99", "opset 99"),
        (": 17", ": 6", "opset 6"),
    ],
)
def test_an_invalid_graph_names_its_fault(old, new, cause):
    with pytest.raises(BadInput, match=cause):
        parse(TEXT.replace(old, new))


def test_limits_on_nodes_and_nesting(monkeypatch):
    body = "y0 = Relu(x)"
    for level in range(1, limits.MAX_NESTING + 2):
        other = f"e () => (float z{level}) {{ z{level} = Neg(x) }}"
        inner = f"t () => (float y{level - 1}) {{ {body} }}"
        body = f"y{level} = If(c) <then_branch = {inner}, else_branch = {other}>"
    with pytest.raises(BadInput, match="nested more than"):
        parse(f'<opset_import: ["" : 17]> g (float x, bool c) => (float y{level}) {{ {body} }}')
    monkeypatch.setattr(limits, "MAX_NODES", 1)
    with pytest.raises(BadInput, match="more than 1 nodes"):
        parse(TEXT)


@pytest.mark.parametrize("name", ["m.onnxtxt", "Modèle à moi.ONNXTXT", "m.onnx", "m.txt"])
@pytest.mark.parametrize("text", ["\ufeff" + TEXT, TEXT.replace("\n", "\r\n"), "# hé\r\n" + TEXT])
def test_text_as_editors_save_it_gives_the_same_model(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert to_bytes(load(tmp_path / name)) == to_bytes(parse(TEXT))


def unsorted(graph):
    graph.node.reverse()


def one_name_for_all(graph):
    for node in graph.node:
        node.name = "same"


def no_shape_info(graph):
    graph.ClearField("value_info")


def stale_shape_info(graph):
    graph.value_info[0].CopyFrom(helper.make_tensor_value_info("a", onnx.TensorProto.INT8, [7]))


def minus_one_dims(graph):
    for info in (*graph.input, *graph.output):
        info.type.tensor_type.shape.dim[0].dim_value = -1


@pytest.mark.parametrize(
    "spoil", [unsorted, one_name_for_all, no_shape_info, stale_shape_info, minus_one_dims]
)
def test_ordinary_untidiness_changes_nothing(spoil):
    untidy = dense()
    spoil(untidy.graph)
    result = optimised(from_proto(untidy))
    assert [node.op_type for node in result.graph.node] == ["MatMul", "Relu"]
    assert judge.compare(dense(), result) is None


@pytest.mark.parametrize(
    ("inputs", "body", "constants"),
    [
        ("string[2] x", "a = Identity(x); y = Concat<axis=0>(a, s)", 'string[1] s = {"é"}'),
        ("seq(float[2]) x", "a = Identity(x); y = ConcatFromSequence<axis=0>(a)", ""),
        ("bfloat16[2] x", "a = Identity(x); y = Add(a, a)", ""),
        ("float[2] x", "a = Cast<to=16>(x); b = Identity(a); y = Cast<to=1>(b)", ""),
        (
            "float[4] x",
            "q = QuantizeLinear(x, s); i = Identity(q); y = DequantizeLinear(i, s)",
            "float s = {0.1}",
        ),
    ],
)
def test_unusual_types_step_and_are_checked(inputs, body, constants):
    result = optimised(from_proto(model(inputs, body, constants)))
    assert "Identity" not in judge.census(result.graph)


def test_onnxruntimes_own_ops_run_and_stay():
    text = TEXT.replace('"" : 17', '"" : 17, "com.microsoft" : 1')
    result = optimised(parse(text.replace("Relu", "com.microsoft.Gelu")))
    assert [node.domain for node in result.graph.node] == ["com.microsoft"]


def with_large_weights():
    """Large weights in each place and form in which a file can have them."""
    rng = np.random.default_rng(0)
    a, b, c, d, e = (rng.standard_normal((3, 20_001), np.float32) for _ in range(5))
    info = helper.make_empty_tensor_value_info
    inner = helper.make_node("Constant", [], ["inner"], value=numpy_helper.from_array(c))
    body = helper.make_graph([inner], "body", [], [info("inner")])
    nodes = [
        helper.make_node("Constant", [], ["b"], value=numpy_helper.from_array(b)),
        helper.make_node("If", ["x"], ["c"], then_branch=body, else_branch=body),
    ]
    weights = [
        numpy_helper.from_array(a, "a"),
        numpy_helper.from_array(d.astype(ml_dtypes.bfloat16), "d"),
        helper.make_tensor("e", onnx.TensorProto.FLOAT, e.shape, e.flat),
    ]
    weights[0].data_location = onnx.TensorProto.DEFAULT  # as `onnx.load` leaves it
    x = helper.make_tensor_value_info("x", onnx.TensorProto.BOOL, [])
    graph = helper.make_graph(nodes, "g", [x], list(map(info, "abcde")), weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def test_large_weights_are_what_protobuf_reads_and_are_not_copied():
    proto = with_large_weights()
    data = proto.SerializeToString()
    graph = load_upload("m.onnx", {"m.onnx": data})
    assert to_bytes(graph) == to_bytes(from_proto(proto))
    for name in "ab":
        assert np.shares_memory(graph.constant(name).array, np.frombuffer(data, np.uint8))


def test_a_damaged_file_with_large_weights_is_refused_if_protobuf_refuses_it():
    data = with_large_weights().SerializeToString()
    heads = [found.start() for found in re.finditer(rb"\x4a\x8c\xd3\x0e", data)]  # of raw_data
    assert len(heads) == 4
    rng, refused = np.random.default_rng(0), 0
    for at in (head + shift for head in heads for shift in range(-20, 4) if head + shift >= 0):
        for damaged in (data[:at], data[:at] + rng.bytes(1) + data[at + 1 :]):
            try:
                wanted = to_bytes(from_proto(onnx.ModelProto.FromString(damaged)))
            except Exception:
                refused += 1
                with pytest.raises(BadInput):
                    load_upload("m.onnx", {"m.onnx": damaged})
            else:
                assert to_bytes(load_upload("m.onnx", {"m.onnx": damaged})) == wanted
    assert refused > 100


def test_an_open_model_does_not_change_when_its_file_is_written_again(tmp_path):
    onnx.save(with_large_weights(), path := tmp_path / "m.onnx")
    graph = load(path)
    before = to_bytes(graph)
    path.write_bytes(b"")
    assert to_bytes(graph) == before


def test_external_data_is_read_from_the_models_folder(tmp_path):
    assert to_bytes(load(with_external_data(tmp_path))) == to_bytes(from_proto(dense()))


def test_external_data_in_a_function_is_saved_with_the_model(tmp_path):
    weights = numpy_helper.from_array(np.arange(400, dtype=np.float32))
    nodes = [
        helper.make_node("Constant", [], ["w"], value=weights),
        helper.make_node("Add", ["a", "w"], ["b"]),
    ]
    proto = model("float[400] x", "y = Identity(x)")
    proto.functions.append(helper.make_function("own", "F", "a", "b", nodes, proto.opset_import))
    proto.opset_import.add(domain="own", version=1)
    proto.graph.node[0].domain, proto.graph.node[0].op_type = "own", "F"
    onnx.save(
        proto, path := tmp_path / "m.onnx", save_as_external_data=True, convert_attribute=True
    )
    saved = onnx.ModelProto.FromString(to_bytes(load(path)))
    assert saved.functions[0].node[0].attribute[0].t.raw_data == weights.raw_data != b""
    assert not optimised(load(path)).functions


def test_missing_or_short_external_data_is_named(tmp_path):
    path = with_external_data(tmp_path)
    (tmp_path / "weights.bin").write_bytes(bytes(100))
    with pytest.raises(BadInput, match=r'"weights\.bin" is too short'):
        load(path)
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(BadInput, match=r'"weights\.bin", which is missing'):
        load(path)


@pytest.mark.parametrize("location", ["../other.bin", "{folder}/other.bin", "link.bin"])
def test_external_data_outside_the_folder_is_not_read(tmp_path, location):
    path = with_external_data(tmp_path / "model", location.format(folder=tmp_path))
    (path.parent / "weights.bin").rename(tmp_path / "other.bin")
    (path.parent / "link.bin").symlink_to(tmp_path / "other.bin")
    with pytest.raises(BadInput, match="outside the model's folder"):
        load(path)


def test_a_model_and_its_data_may_both_be_links_as_in_a_download_cache(tmp_path):
    path = with_external_data(tmp_path / "blobs")
    for name, blob in (("m.onnx", "1f"), ("weights.bin", "2e")):
        (tmp_path / "snapshot").mkdir(exist_ok=True)
        (tmp_path / "snapshot" / name).symlink_to(path.with_name(name).rename(path.with_name(blob)))
    assert to_bytes(load(tmp_path / "snapshot" / "m.onnx")) == to_bytes(from_proto(dense()))


def test_a_model_too_big_for_one_file_is_saved_with_external_data(tmp_path, monkeypatch):
    graph = from_proto(dense())
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    save(graph, tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").stat().st_size < 1000
    assert judge.compare(dense(), onnx.load(tmp_path / "out.onnx")) is None


@pytest.mark.parametrize("ir_version", [3, 10])
def test_the_saved_bytes_hold_every_kind_of_weight(ir_version):
    made = dense()
    made.ir_version = ir_version
    for kind in ("INT4", "BFLOAT16", "BOOL", "COMPLEX64", "FLOAT8E4M3FN"):
        dtype = helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, kind))
        made.graph.initializer.append(numpy_helper.from_array(np.ones((3, 5), dtype), kind))
    made.graph.initializer.append(numpy_helper.from_array(np.ones((0, 2)), "empty"))
    graph = from_proto(made)
    saved = onnx.ModelProto.FromString(to_bytes(graph))
    assert saved == to_proto(graph)
    assert list(saved.graph.initializer) == list(made.graph.initializer)


def test_converting_the_opset_keeps_the_outputs():
    body = "a = MatMul(x, w); y = Unsqueeze<axes=[0]>(a)"
    old = model("float[N,200] x", body, "float[200,100] w", opset=11)
    new = convert_opset(from_proto(old), 20)
    assert new.opset == 20
    assert judge.compare(old, to_proto(new)) is None


def test_a_conversion_that_changes_the_outputs_is_refused():
    graph = parse("""<ir_version: 5, opset_import: ["" : 10]>
        g (float[1,1,10,10] x) => (float[1,1,?,?] y) <float[4] k = {-1, -1, -0.6, -0.6}> {
            scales = Neg(k)
            y = Resize(x, scales)
        }""")
    with pytest.raises(BadInput, match="from opset 10 to 13 would change the outputs: at node y"):
        convert_in_steps(Stepper(graph, []), 13)
    convert_in_steps(stepper := Stepper(from_proto(dense()), []), 21)
    assert stepper.graph.opset == 21


def test_a_step_on_float8_is_compared_as_float8():
    graph = parse("""<ir_version: 10, opset_import: ["" : 21]>
        g (float[8] x) => (float[8] y) {
            q = Cast<to=17>(x)
            a = Cast<to=17>(q)
            y = Cast<to=1>(a)
        }""")
    assert len(optimised(graph).graph.node) == 2


def test_the_open_matches_follow_a_conversion_back_and_forth():
    made = model("float[2] x", "gate = Sigmoid(x); y = Mul(x, gate)", opset=23)
    stepper = Stepper(from_proto(made), select("fuse_swish"))
    assert not stepper.matches()
    convert_in_steps(stepper, 24)
    assert len(stepper.matches()) == 1
    stepper.goto(stepper.steps[0])
    assert not stepper.matches()


def test_an_impossible_conversion_says_why():
    with pytest.raises(BadInput, match=r"from opset 20 to 11: .*Gelu"):
        convert_opset(from_proto(model("float[2] x", "y = Gelu(x)", opset=20)), 11)


def test_a_conversion_names_every_op_that_is_too_new_and_the_way_out():
    made = model("float[2] x", "a = Swish(x); b = Relu(a); y = Gelu(b)", opset=24)
    with pytest.raises(BadInput, match=r"opset 19 has no Gelu, Swish\. Forbid these ops"):
        convert_opset(from_proto(made), 19)
