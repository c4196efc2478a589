"""Files of the largest sizes that the app states. Run them with `pytest -m large`."""

import zipfile

import numpy as np
import onnx
import psutil
import pytest
from onnx import TensorProto, helper

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.large

SIDE = 4096  # so that one weight is 64 MB


def layers(path, count, external):
    """`count` MatMuls behind an Identity. Weight number n is filled with (n + 1) / 2**16."""
    nodes = [helper.make_node("Identity", ["x"], ["v0"])]
    nodes += [helper.make_node("MatMul", [f"v{n}", f"w{n}"], [f"v{n + 1}"]) for n in range(count)]
    x, y = (helper.make_tensor_value_info(v, 1, [1, SIDE]) for v in ("x", f"v{count}"))
    graph = helper.make_graph(nodes, "layers", [x], [y])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    for n in range(count):
        weight = model.graph.initializer.add(name=f"w{n}", dims=[SIDE, SIDE])
        weight.data_type = TensorProto.FLOAT
        weight.raw_data = np.full(SIDE * SIDE, (n + 1) / 2**16, np.float32).tobytes()
    onnx.save(model, path, save_as_external_data=external)
    return path


def own_memory(server):
    """What is not mapped from a file, which the system can take back at any time."""
    memory = psutil.Process(server.process.pid).memory_info()
    return memory.rss - memory.shared


def test_an_upload_of_nearly_a_gigabyte_steps_and_outlasts_a_reload(
    start_server, open_tab, tmp_path
):
    path = layers(tmp_path / "large.onnx", 15, external=False)
    tab = open_tab(server=start_server())
    tab.upload(path)
    tab.press("Next")
    tab.page.reload()
    expect(tab.controls).to_contain_text("16 → 15 nodes")
    expect(tab.controls.locator(".verdict")).to_have_text("= identical")
    assert own_memory(tab.server) < path.stat().st_size / 2

    with path.open("ab") as file:
        file.truncate(2**30 + 1)
    tab.upload(path)
    expect(tab.sidebar).to_contain_text("large.onnx is over 1 GB")


def test_a_model_past_two_gigabytes_is_streamed_from_disk(start_server, open_tab, tmp_path):
    path = layers(tmp_path / "huge.onnx", 34, external=True)
    tab = open_tab(server=start_server(path))
    tab.page.set_default_timeout(300_000)
    tab.press("Next")
    tab.open_section("Download")
    download, most = tab.download("Model at step 1"), 0
    for _ in range(20):
        most = max(most, own_memory(tab.server))
        tab.page.wait_for_timeout(100)
    assert download.path().stat().st_size > 2**31 > 4 * most
    zipfile.ZipFile(download.path()).extractall(tmp_path / "out")
    model = onnx.load(tmp_path / "out" / "huge_step1.onnx")
    assert [node.op_type for node in model.graph.node] == ["MatMul"] * 34
    assert (onnx.numpy_helper.to_array(model.graph.initializer[-1]) == 34 / 2**16).all()
