"""Whatever is uploaded, the page says what it is, and loses nothing."""

import numpy as np
import onnx
import onnx.parser
import psutil
from playwright.sync_api import expect

from onnxstep.samples import SAMPLES

HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
HOSTILE = "<img src=//example.invalid/a> ![](//example.invalid/b) __init__ :smile: $x$ `a` -> b"


def chain(length):
    nodes = "\n".join(f"v{i + 1} = Neg(v{i})" for i in range(length))
    return onnx.parser.parse_model(
        f"{HEADER} g (float[4] v0) => (float[4] y) {{ {nodes}\n y = Relu(v{length}) }}"
    )


def test_a_bad_upload_is_named_and_the_history_stays(open_tab, tmp_path):
    tab, other = open_tab("/?sample=resnet_block&step=3"), open_tab()
    bad = {
        "is empty": b"",
        "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
        "truncated": SAMPLES["resnet_block"].read_bytes()[:900],
    }
    for cause, data in bad.items():
        (path := tmp_path / "__bad__.onnx").write_bytes(data)
        tab.upload(path)
        expect(tab.page.get_by_role("alert")).to_contain_text("__bad__.onnx is")
        expect(tab.page.get_by_role("alert")).to_contain_text(cause)
        expect(tab.controls).to_contain_text("step 3 of 3")

    model, weights = tmp_path / "Réseau 1.ONNX", tmp_path / "weights.bin"
    sample = onnx.load(SAMPLES["repvgg_block"])
    onnx.save(sample, model, save_as_external_data=True, location=weights.name, size_threshold=0)
    tab.upload(model)
    expect(tab.page.get_by_role("alert")).to_contain_text('"weights.bin", which is missing')
    tab.upload(weights)
    expect(tab.sidebar).to_contain_text(model.name)
    tab.upload(weights, model)
    tab.press("Run")
    expect(tab.controls).to_contain_text("nothing left. Model outputs: rounding")

    other.upload(model)  # the weights of one tab are not another's
    expect(other.page.get_by_role("alert")).to_contain_text("which is missing")
    expect(other.controls).to_contain_text("fuse_pad_into_conv")


def test_names_appear_as_typed(tab, tmp_path):
    model = chain(2)
    for node in model.graph.node:
        node.name = HOSTILE
    model.graph.input[0].name = model.graph.node[0].input[0] = f"in {HOSTILE}"
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = f"dim {HOSTILE}"
    onnx.save(model, path := tmp_path / "![](a) __b__.onnx")
    tab.upload(path)
    tab.press("Next")
    inputs = tab.open_section("Inputs")
    for place in (tab.controls, tab.panel, tab.page.locator(".st-key-history")):
        expect(place).to_contain_text(HOSTILE)
    expect(inputs).to_contain_text(f"Range of in {HOSTILE}")
    expect(tab.sidebar).to_contain_text(path.name)
    expect(tab.page.locator("img")).to_have_count(0)


def test_a_model_that_does_not_run_says_what_to_set(tab, tmp_path):
    (path := tmp_path / "odd.onnxtxt").write_text(f"""{HEADER}
        g (float[n] x) => (float[11, 13] y) {{
            floats = Constant <value_floats = [11.5, 13.5]> ()
            whole = Floor(floats)
            shape = Cast <to = 7> (whole)
            r = Reshape(x, shape)
            a = Neg(r)
            b = Neg(a)
            y = Relu(b)
        }}""")
    tab.upload(path)
    expect(tab.controls).to_contain_text("The model cannot be run")
    expect(tab.controls).to_contain_text("Set its dim sizes")
    for _ in range(3):  # two steps fold the shape
        tab.press("Next")
    expect(tab.controls.locator(".verdict")).to_have_text("? unchecked")

    inputs = tab.open_section("Inputs")
    inputs.get_by_label("Size of").fill("143")
    inputs.get_by_label("Range of").fill("wide")
    tab.press("Use these")
    expect(inputs).to_contain_text('Write the range of "x" as two numbers')
    inputs.get_by_label("Range of").fill("-2, 2")
    tab.press("Use these")
    expect(tab.controls.locator(".verdict")).to_have_text("= identical")
    expect(inputs).to_contain_text("n=143")

    inputs.get_by_label("Size of").fill("7")  # the file's shapes win
    tab.press("Use these")
    for name, said in (("z", 'no input "z"'), ("x", "Given as arrays: x")):
        np.savez(arrays := tmp_path / f"{name}.npz", **{name: np.ones(143, np.float32)})
        tab.upload(arrays, box="inputs_upload")
        expect(inputs).to_contain_text(said)
    expect(tab.controls.locator(".verdict")).to_have_text("= identical")


# While the file "brake" lies beside it, no machine is fast enough to end the run before the test.
BRAKED_RULE = """
import time
from pathlib import Path
from engine import rule

@rule("y = Neg(Neg(x))")
def drop_double_negation(x):
    "Two signs cancel."
    time.sleep(0.1 * Path(__file__).with_name("brake").exists())
    return x
"""


def test_a_long_run_survives_clicks_and_killed_workers_and_can_be_stopped(
    open_tab, start_server, tmp_path
):
    (rules := tmp_path / "braked.py").write_text(BRAKED_RULE)
    tab = open_tab(server=start_server("--rule-file", rules, "--rules", "user"))
    onnx.save(chain(6000), path := tmp_path / "long.onnx")
    tab.upload(path)
    listed = tab.page.locator(".st-key-open_matches")
    listed.get_by_role("searchbox").fill("v5001")
    expect(listed.locator(".row")).to_contain_text("v5001")
    listed.locator(".row").click()
    tab.settle()
    expect(tab.controls).to_contain_text("at v5001")

    (brake := tmp_path / "brake").touch()
    tab.page.get_by_role("button", name="Run", exact=True).click()
    expect(tab.controls.locator("progress")).to_be_visible()
    for worker in psutil.Process(tab.server.process.pid).children():
        worker.kill()
    tab.page.get_by_role("tab", name="Rule", exact=True).click()
    expect(tab.panel).to_contain_text("@rule")
    expect(tab.controls).not_to_have_attribute("data-step", "1")
    tab.page.get_by_role("button", name="Stop", exact=True).click()
    expect(tab.controls).to_contain_text("The run was stopped")
    brake.unlink()
    tab.settle()
    assert 1 < tab.step < 3000
    expect(tab.controls).to_contain_text(f"6,001 → {6001 - 2 * tab.step:,} nodes")
    expect(tab.controls.locator(".verdict")).to_have_text("= identical")
