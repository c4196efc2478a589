"""`reduce` shrinks a model while it keeps its fault."""

import shlex
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxstep as api
from engine import Verdict
from engine.files import from_proto
from engine.reduction import reduce
from onnxstep.shrinking import start_reduction
from tests.debugging import onnxstep
from tests.test_diagnose import FAULTS
from tests.tiny_models import model

FAULTS_OF_ONNXRUNTIME = sorted(Path(__file__).parent.glob("cases/onnxruntime_faults/*.onnxtxt"))


def chain(length, ops, width=64):
    """Layers with weights and shortcuts. `ops` puts others at some places."""
    body, weights = ["v0 = Neg(x)", "v1 = Tanh(v0)"], []
    for at in range(2, length):
        usual = (f"MatMul(v{at - 1}, secret{at})", f"Tanh(v{at - 1})", f"Sub(v{at - 1}, v{at - 2})")
        body.append(f"v{at} = {f'{ops[at]}(v{at - 1})' if at in ops else usual[at % 3]}")
        weights += [f"float[{width},{width}] secret{at}"] * (at % 3 == 0 and at not in ops)
    return model(
        f"float[N,{width}] x", "; ".join([*body, f"y = Neg(v{length - 1})"]), "; ".join(weights)
    )


def ops(proto):
    return [node.op_type for node in proto.graph.node]


@pytest.mark.parametrize("name", FAULTS)
def test_a_diagnosed_fault_is_left_with_its_node(name):
    broken, kind = FAULTS[name]
    small = api.reduce(broken)
    found = api.diagnose(small.model, inputs=small.inputs)
    assert (found.node, found.kind) == ("bad", kind)
    assert small.model.ByteSize() < 1000
    assert len(small.model.graph.node) <= (2 if name == "a mask times 0" else 1)


@pytest.mark.parametrize("places", [{7: "Sin"}, {250: "Sin", 251: "Cos"}, {31: "Sin", 470: "Cos"}])
def test_500_nodes_take_few_calls_and_every_candidate_is_valid(places):
    def has_them(candidate, inputs):
        onnx.checker.check_model(candidate, full_check=True)
        assert inputs.keys() == {each.name for each in candidate.graph.input}
        return set(places.values()) <= set(ops(candidate))

    small = api.reduce(chain(500, places, width=8), has_them)
    assert ops(small.model) == list(places.values()) and small.calls <= 40


def test_weights_and_dims_shrink_and_keep_the_element_at_fault():
    x = np.ones((3, 300), np.float32)
    x[2, 211] = -1
    small = api.reduce(model("float[N,300] x", "a = Relu(x); y = Log(a)"), inputs={"x": x})
    assert small.inputs["a"].size <= 6 and small.inputs["a"].min() == 0
    small = api.reduce(chain(9, {}, width=400), lambda candidate: "MatMul" in ops(candidate))
    assert small.model.ByteSize() < 500


def test_a_table_of_embeddings_and_an_lstm_shrink():
    table = model("int64[2,9] x", "y = Gather(w, x)", "float[3000,64] w")
    lstm = model(
        "float[20,1,48] x",
        "y = LSTM<hidden_size=32>(x, w, r)",
        "float[1,128,48] w; float[1,128,32] r",
    )
    for large in (table, lstm):
        small = api.reduce(large, lambda candidate: True)
        assert small.model.ByteSize() < 1000
        assert api.diagnose(small.model, inputs=small.inputs).kind is None


@pytest.mark.parametrize("path", FAULTS_OF_ONNXRUNTIME[1::2], ids=lambda path: path.stem)
def test_onnxruntime_still_breaks_what_is_left(path):
    small = api.reduce(path, through="onnxruntime")
    assert len(small.model.graph.node) < small.stepper.steps[0].node_count
    assert api.diff(small.model, through="onnxruntime", inputs=small.inputs).verdict == "differs"


@pytest.mark.parametrize("broken", [chain(30, {20: "Sqrt"}), FAULTS["a branch"][0]])
def test_the_trace_replays_to_the_same_bytes_and_no_step_is_green(broken, tmp_path):
    onnx.save(broken, path := tmp_path / "m.onnx")
    small, trace, report = (tmp_path / name for name in ("small.onnx", "t.json", "r.html"))
    done = onnxstep("reduce", path, small, "--anonymous", "--trace", trace, "--report", report)
    assert done.code == 0 and "replace_names" in report.read_text("utf-8")
    assert onnxstep("diagnose", small, "--inputs", tmp_path / "small.inputs.npz").code == 1
    assert onnxstep("replay", path, trace, tmp_path / "again.onnx").code == 0
    assert (tmp_path / "again.onnx").read_bytes() == small.read_bytes()
    stepper = api.reduce(broken).stepper
    assert {step.verdict for step in stepper.steps[1:]} == {Verdict.UNCHECKED}
    stepper.goto(stepper.steps[0])
    assert stepper.check_outputs().verdict is Verdict.IDENTICAL


def test_anonymous_leaves_no_name_no_metadata_and_no_weight():
    private = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 18, "secret" : 1], producer_name: "secret">
        secret (float[secret_dim,2] secret_x, bool secret_c) => (float[secret_dim,2] secret_y)
        <float[2] secret_w = {1.25, 7.5}> {
            [secret_node] secret_a = secret.Secret(secret_x, secret_w)
            secret_y = If(secret_c) <
                then_branch = secret () => (float[secret_dim,2] p) { p = Neg(secret_a) },
                else_branch = secret () => (float[secret_dim,2] secret_q)
                    { secret_q = Abs(secret_a) }>
        }
        <domain: "secret", opset_import: ["" : 18]>
        Secret (secret_i, secret_j) => (secret_k) { secret_k = Mul(secret_i, secret_j) }
    """)
    private.graph.node[0].doc_string = private.graph.doc_string = "secret"
    private.graph.initializer[0].doc_string = "secret"

    def is_whole(candidate):
        return len(candidate.graph.node) == 2 and "If" in ops(candidate)

    small = api.reduce(private, is_whole, anonymous=True)
    onnx.checker.check_model(small.model, full_check=True)
    data = small.model.SerializeToString()
    assert b"secret" not in data.lower() and np.float32(7.5).tobytes() not in data
    assert api.diagnose(small.model, inputs=small.inputs).kind is None and not small.revealed


def test_what_the_fault_needs_is_kept_and_named():
    def has_it(candidate):
        return any(np.float32(7.5).tobytes() in w.raw_data for w in candidate.graph.initializer)

    private = model("float[2] x", "y = Mul(x, w)", "float[2] w = {1.25, 7.5}")
    assert api.reduce(private, has_it, anonymous=True).revealed == ['the values of "t2"']


def test_an_interrupted_search_has_its_smallest_model():
    def holds(sample):
        if sample.graph.node_count < 20:
            raise KeyboardInterrupt
        return True

    reduction = start_reduction(from_proto(chain(60, {})), api.InputSettings(), holds)
    with pytest.raises(KeyboardInterrupt):
        reduce(reduction)
    assert reduction.best.graph.node_count == 30


def command(tmp_path, code):
    (script := tmp_path / "a test; $x.py").write_text(f"import sys, time\n{code}")
    return f"{shlex.join([sys.executable, str(script)])} {{model}} {{inputs}}"


def test_a_command_gets_paths_through_no_shell(tmp_path):
    onnx.save(chain(20, {11: "Sin"}), path := tmp_path / "m.onnx")
    test = command(
        tmp_path, "open(sys.argv[2]); sys.exit(b'Sin' not in open(sys.argv[1], 'rb').read())"
    )
    assert onnxstep("reduce", path, tmp_path / "small.onnx", "--while", test).code == 0
    assert ops(onnx.load(tmp_path / "small.onnx")) == ["Sin"]


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("sys.exit('no such runtime')", "no such runtime"),
        ("time.sleep(60)", "stopped after 0.5 s"),
        ("", "loads, runs"),
    ],
)
def test_without_the_fault_nothing_is_written(code, said, tmp_path):
    onnx.save(chain(5, {}), path := tmp_path / "m.onnx")
    options = ["--while", command(tmp_path, code), "--timeout", "0.5"] * bool(code)
    done = onnxstep("reduce", path, tmp_path / "small.onnx", *options)
    assert done.code == 2 and said in done.err
    assert not [*tmp_path.glob("small*")]
