"""The stepper page, walked as a user walks it."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from playwright.sync_api import expect

from onnxstep.samples import SAMPLES


def matches(tab):
    return tab.page.locator(".st-key-open_matches .row")


def history(tab):
    return tab.page.locator(".st-key-history .row")


def download(tab, label):
    tab.open_section("Download")
    return tab.download(label, exact=False).path().read_bytes()


def outputs(model):
    image = np.random.default_rng(0).standard_normal((2, 3, 16, 16), np.float32)
    return onnxruntime.InferenceSession(model).run(None, {"image": image})[0]


def test_upload_step_go_back_branch_run_and_download(tab):
    before, after = (tab.page.locator(".graph-view .pane").nth(side) for side in (0, 1))
    expect(tab.controls).to_contain_text("preview")
    expect(before.locator(".node.removed").first).to_be_visible()
    expect(tab.page.locator(".st-key-upload")).to_be_in_viewport()

    tab.upload(SAMPLES["resnet_block"])
    expect(tab.sidebar).to_contain_text("resnet_block.onnx")
    tab.press("Next")
    tab.press("Next")
    expect(tab.controls).to_contain_text("fuse_batch_norm_into_conv at stem_bn")
    expect(tab.controls).to_contain_text("18 → 16 nodes")
    expect(tab.controls.locator(".verdict")).to_have_text("≈ rounding")
    expect(before.locator(".node.removed").last).to_contain_text("BatchNormalization")
    expect(after.locator(".node.added")).to_contain_text("Conv")
    expect(tab.panel).to_contain_text("is a BatchNormalization node")

    after.locator(".node.added").click()
    expect(tab.page.get_by_role("tab", name="Node")).to_have_attribute("aria-selected", "true")

    tab.open_panel("Output diff")
    expect(tab.panel.locator(".outcome")).to_have_count(2)
    for outcome in tab.panel.locator(".outcome").all():
        expect(outcome).to_contain_text(re.compile(r"max error\d.*tolerance\d.*worst element"))
    expect(tab.panel.locator(".histogram")).to_have_count(2)
    expect(tab.panel.get_by_test_id("stVegaLiteChart")).to_be_visible()
    tab.open_panel("Rule")
    expect(tab.panel).to_contain_text("def fuse_batch_norm_into_conv")

    tab.press("Back")
    matches(tab).filter(has_text="shortcut").click()
    tab.settle()
    expect(tab.controls).to_contain_text("drop_identity at shortcut")
    expect(history(tab).filter(has_text="branch")).to_contain_text("fuse_batch_norm_into_conv")

    tab.press("Run")
    expect(tab.controls).to_contain_text("nothing left. Model outputs: rounding")
    result = download(tab, "Model at step")
    nodes = len(onnx.load_from_string(result).graph.node)
    expect(tab.controls).to_contain_text(f"18 → {nodes} nodes")
    np.testing.assert_allclose(outputs(result), outputs(SAMPLES["resnet_block"]), atol=1e-5)
    assert download(tab, "SVG").startswith(b"<svg")
    assert b"digraph" in download(tab, "DOT")

    history(tab).filter(has_text="branch").click()
    tab.settle()
    expect(tab.controls).to_contain_text("fuse_batch_norm_into_conv at stem_bn")
    assert len(onnx.load_from_string(download(tab, "Model at step 2")).graph.node) == 16


def test_a_double_click_on_an_open_match_takes_one_step(tab):
    matches(tab).nth(1).dblclick(delay=60)
    tab.settle()
    assert tab.step == 1
    expect(tab.controls).not_to_contain_text("no longer matches")


def test_the_keyboard_drops_no_press_and_leaves_typing_alone(open_tab):
    tab = open_tab("/?sample=transformer_layer")
    tab.open_panel("Rule")
    for key in ["ArrowRight"] * 9 + ["ArrowLeft"] * 2:
        tab.page.keyboard.press(key)
    tab.settle()
    assert tab.step == 7

    tab.open_section("Inputs").get_by_label("Seed").press("ArrowLeft")
    tab.settle()
    assert tab.step == 7

    tab.page.get_by_label("Timeline").press("Home")
    tab.settle()
    assert tab.step == 0
    history(tab).first.press("ArrowDown")
    tab.page.keyboard.press("Enter")
    tab.settle()
    assert tab.step == 1


def test_a_reload_returns_to_the_same_place(open_tab):
    tab = open_tab("/?sample=inception_block&step=1")
    assert tab.step == 1
    tab.open_section("Rules").get_by_role("button", name="combine").click()
    tab.settle()
    matches(tab).filter(has_text="combine_parallel_convs").first.click()
    tab.settle()
    tab.press("Next")
    steps, link = history(tab).all_inner_texts(), tab.page.url
    assert "combine_parallel_convs" in steps[2]

    tab.page.reload()
    tab.settle()
    assert (history(tab).all_inner_texts(), tab.page.url) == (steps, link)

    tab.page.goto(f"{tab.server.url}/?sample=<b>none</b>&step=x")
    expect(tab.page.get_by_role("alert")).to_contain_text('There is no sample "<b>none</b>"')
    expect(tab.controls).to_contain_text("step 3 of 3")


@pytest.mark.parametrize(("size", "scheme"), [((1440, 900), "light"), ((1280, 720), "dark")])
def test_a_step_fits_the_screen(open_tab, size, scheme):
    tab = open_tab("/?sample=resnet_block&step=2", size=size, color_scheme=scheme)
    main = tab.page.get_by_test_id("stMain")
    for act in (lambda: tab.open_panel("Output diff"), lambda: tab.press("Run")):
        act()
        assert main.evaluate("(main) => main.scrollHeight - main.clientHeight") == 0
    assert tab.controls.evaluate("(each) => getComputedStyle(each).colorScheme") == scheme


def test_rules_and_opset_can_be_chosen(open_tab):
    tab = open_tab("/?sample=repvgg_block&rules=none")
    expect(tab.controls).to_contain_text("No chosen rule matches")
    rules = tab.open_section("Rules")
    for field, choice in (("And these rules", "drop_identity"), ("Opset", "convert to 20")):
        rules.get_by_role("combobox", name=field).fill(choice)
        tab.page.get_by_role("option", name=choice, exact=True).click()
        tab.page.keyboard.press("Escape")
        tab.settle()
    expect(tab.controls).to_contain_text("opset 17 → 20")
    converted = download(tab, f"Model at step {(last := tab.step)}")
    assert last > 0 and onnx.load_from_string(converted).opset_import[0].version == 20
    tab.page.reload()
    tab.settle()
    assert tab.step == last
    tab.press("Next")
    expect(tab.controls).to_contain_text("drop_identity at")


def test_a_lost_command_is_told_and_the_next_one_works(tab):
    tab.page.route("**/command/**", lambda route: route.abort(), times=1)
    tab.press("Next")
    expect(tab.page.get_by_role("alert")).to_contain_text("The server did not carry that out")
    assert tab.step == 0
    tab.press("Next")
    expect(tab.page.get_by_role("alert")).to_have_count(0)
    expect(history(tab)).to_have_count(2)


def test_next_and_run_look_spent_only_when_nothing_is_left(tab):
    spent = tab.controls.locator(".spent")
    expect(spent).to_have_count(0)
    tab.press("Run")
    expect(spent).to_have_text(["Next", "Run"])
    tab.press("Back")
    expect(spent).to_have_count(0)
