"""From the overview into the steps, the modules and the remedies."""

import onnx
import pytest

from tests.test_overview import gelus, layers
from tests.tiny_models import model

expect = pytest.importorskip("playwright.sync_api").expect


def test_a_long_run_is_grouped_and_every_part_leads_to_a_step(tab, tmp_path):
    onnx.save(layers(40), path := tmp_path / "layers.onnx")
    tab.upload(path)
    expect(tab.page.locator(".st-key-open_matches .row")).to_have_count(1)
    tab.press("Run")
    group = tab.panel.locator("a.row")
    expect(group).to_contain_text("40 times, in encoder/layer.0 to 39")
    group.click()
    expect(tab.controls).to_contain_text("step 1 of 40")
    expect(tab.page.locator(".st-key-history")).to_contain_text("40×")
    tab.panel.locator(".checks li").first.hover()
    expect(tab.page.locator(".graph-view .lit")).to_contain_text("Identity")

    tab.open_panel("Whole graph")
    graph = tab.page.locator(".st-key-whole_graph")
    graph.locator(".module", has_text="layer.1").first.click()
    expect(graph.locator(".op", has_text="Identity")).to_have_count(1)
    expect(tab.page.get_by_role("button", name="Next", exact=True)).to_be_in_viewport()
    tab.panel.get_by_role("searchbox").fill("layer.0/Identity")
    tab.panel.get_by_text("removed by step 1").click()
    expect(tab.page.get_by_role("tab", selected=True)).to_have_text("Why it fired")


def test_repeats_are_skipped_and_a_remedy_is_one_click(open_tab, tmp_path):
    tab = open_tab("/?sample=resnet_block&step=2")
    tab.press("Skip repeats")
    expect(tab.controls).to_contain_text("drop_identity")
    onnx.save(gelus(), path := tmp_path / "gelu.onnx")
    tab.upload(path)
    tab.open_panel("Why not?")
    expect(tab.panel).to_contain_text("Gelu needs opset 20")
    tab.open_panel("Overview")
    tab.press("Convert to opset 20 and run")
    expect(tab.panel).to_contain_text("5 → 1 node")
    expect(tab.models).to_have_count(3)


def test_a_module_name_opens_that_module_and_a_changed_node_its_step(open_tab, tmp_path):
    layers = [
        f'["/net/layer.{n}/{op}"] v{3 * n + i + 1} = {op}(v{3 * n + i})'
        for n in range(20)
        for i, op in enumerate(["Sin", "Identity", "Cos"])
    ]
    header = '<ir_version: 8, opset_import: ["": 18]> g (float[2] v0) => (float[2] v60)'
    (tmp_path / "net.onnxtxt").write_text(f"{header} {{ {' '.join(layers)} }}")
    tab = open_tab()
    tab.upload(tmp_path / "net.onnxtxt")
    expect(tab.page.locator(".st-key-open_matches .more")).to_contain_text("more")
    tab.press("Run")
    tab.panel.get_by_role("link", name="net/layer.0 to 19", exact=True).click()
    expect(tab.panel.locator(".fold", has_text="layer.0")).to_be_visible()
    tab.settle()
    tab.panel.locator(".node.changed").click()
    expect(tab.controls).to_contain_text("step 1 of 20")
    expect(tab.page.locator(".st-key-stepper_panes")).to_be_visible()


def classifier():
    body = "a = MatMul(x, w); b = Relu(a); y = Gather<axis = 1>(b, row)"
    return model("float[N,L,64] x", body, "float[64,64] w; int64 row = {0}")


def test_time_is_measured_and_the_fastest_is_found_as_branches(tab, tmp_path):
    onnx.save(classifier(), path := tmp_path / "classifier.onnx")
    tab.upload(path)
    tab.open_panel("Overview")
    tab.press("Measure the time")
    expect(tab.panel).to_contain_text("By op", timeout=60_000)
    tab.press("Find the fastest")
    trial = tab.page.locator(".st-key-history .row", has_text="only the row that is used")
    expect(trial).to_contain_text("ms", timeout=60_000)
    expect(tab.panel).to_contain_text("Tried, each against", timeout=60_000)
    expect(tab.panel).to_contain_text("By op")
    tab.open_panel("Whole graph")
    tab.panel.get_by_text("Shade by time").click()
    expect(tab.panel.locator(".op", has_text="MatMul")).to_contain_text("of the time")
    tab.open_panel("Costs")
    expect(tab.panel).to_contain_text("of the model's time")
