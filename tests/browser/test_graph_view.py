"""The panes, and the Node and Whole graph panels."""

import onnx
import pytest
from playwright.sync_api import expect

from tests import tiny_models

FUSION = "/?sample=resnet_block&step=2"


def panes(tab):
    found = tab.page.locator(".st-key-stepper_panes .canvas")
    return found.first, found.last


def place(canvas, words):
    """The middle, the top and the height of a node's box, within its pane."""
    box = canvas.locator(".node", has_text=words).locator("rect").bounding_box()
    pane = canvas.bounding_box()
    return box["x"] + box["width"] / 2 - pane["x"], box["y"] - pane["y"], box["height"]


def shared_place(tab):
    before, after = (place(canvas, "stem_relu") for canvas in panes(tab))
    assert before == pytest.approx(after, abs=1)
    return before


def test_the_panes_pan_and_zoom_together_and_keep_the_view_on_a_click(open_tab):
    tab = open_tab(FUSION, size=(1280, 720))
    (before, after), mouse = panes(tab), tab.page.mouse
    x, y, height = fitted = shared_place(tab)
    assert height >= 24  # its title is 15 px or more

    corner = before.bounding_box()
    mouse.move(corner["x"] + 20, corner["y"] + 100)
    mouse.down()
    mouse.move(corner["x"] + 50, corner["y"] + 60, steps=3)
    mouse.up()
    assert shared_place(tab) == pytest.approx((x + 30, y - 40, height), abs=1)

    view = after.locator("svg").get_attribute("viewBox")
    after.hover()
    mouse.wheel(0, -120)
    expect(after.locator("svg")).not_to_have_attribute("viewBox", view)
    zoomed = shared_place(tab)
    assert zoomed[2] > height * 1.2

    tab.open_panel("Node")
    before.locator(".node.removed", has_text="Conv").click()
    expect(tab.panel).to_contain_text("Conv stem_conv")
    assert shared_place(tab) == zoomed
    tab.page.get_by_role("button", name="Fit the picture").click()
    assert shared_place(tab) == pytest.approx(fitted, abs=1)


def test_a_clicked_node_is_described_whether_removed_added_or_still_to_come(open_tab):
    tab = open_tab(FUSION)
    before, after = panes(tab)
    tab.open_panel("Node")
    after.locator(".node.added").click()
    for words in (
        "This step added it",
        "float32[8, 3, 3, 3]",
        "mean",
        "pads[1, 1, 1, 1]",
        "Made by",
    ):
        expect(tab.panel).to_contain_text(words)
    before.locator(".node.removed", has_text="BatchNormalization").click()
    for words in ("This step removed it", "stem_bn_gamma", "std", "float32[batch, 8, 16, 16]"):
        expect(tab.panel).to_contain_text(words)

    tab.press("Next")
    expect(tab.panel).to_contain_text("Step 2 removed it")
    for _ in range(3):
        tab.press("Back")
    after.locator(".node.added").click()
    expect(tab.panel).to_contain_text("Next will add it")


def test_the_keyboard_selects_and_zooms_and_still_steps(open_tab):
    tab = open_tab(FUSION, color_scheme="dark")
    (before, _), keyboard = panes(tab), tab.page.keyboard
    expect(before.locator(".removed .title").first).to_have_css("fill", "rgb(238, 241, 246)")
    tab.open_panel("Node")
    before.focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter"):
        keyboard.press(key)
    expect(tab.panel).to_contain_text("Relu stem_relu")
    expect(tab.page.locator(".node.selected")).to_have_count(2)
    x, _, height = shared_place(tab)
    keyboard.press("a")
    keyboard.press("+")
    moved_x, _, new_height = shared_place(tab)
    assert moved_x > x + 50 and new_height > height * 1.2
    keyboard.press("ArrowRight")
    expect(tab.controls).to_have_attribute("data-step", "3")


def test_the_whole_graph_marks_matches_and_applies_the_one_clicked(open_tab):
    tab = open_tab("/?sample=resnet_block")
    tab.open_panel("Whole graph")
    whole = tab.page.locator(".st-key-whole_graph")
    expect(whole.locator(".node.op")).to_have_count(18)
    whole.locator(".node.open", has_text="Dropout").click()
    tab.panel.get_by_role("button", name="Apply drop_identity").click()
    expect(tab.controls).to_contain_text("drop_identity at dropout")
    expect(whole).to_contain_text("All 17 nodes")
    expect(whole).not_to_contain_text("Dropout")


def test_a_node_of_a_large_graph_is_found_and_its_name_appears_as_typed(tab, tmp_path):
    name = "![a](//b.invalid) <b>"
    body = "t0 = Relu(x);" + "".join(f"t{i + 1} = Sin(t{i});" for i in range(1000))
    model = tiny_models.model("float[2] x", body + "y = Identity(t1000)")
    model.graph.node[300].name = name
    onnx.save(model, tmp_path / "long.onnx")
    tab.upload(tmp_path / "long.onnx")
    expect(tab.sidebar).to_contain_text("long.onnx")
    tab.open_panel("Whole graph")
    whole = tab.page.locator(".st-key-whole_graph")
    expect(whole).to_contain_text("repeats part 2")
    tab.panel.get_by_text("120", exact=True).click()
    expect(whole).to_contain_text("120 of 1,002 nodes")
    expect(whole.locator(".node.open")).to_be_in_viewport()

    tab.panel.get_by_placeholder("Find a node").fill("b.INVALID")
    expect(tab.panel).to_contain_text("1 node found")
    tab.panel.locator(".row", has_text=name).click()
    expect(whole.locator(".node.selected text").first).to_contain_text(name)
    expect(whole.locator(".node.selected")).to_be_in_viewport(ratio=1)
    tab.open_panel("Node")
    expect(tab.panel).to_contain_text(f"Sin {name}")


LEAST_MARGIN = """(nodes) => Math.min(...nodes.flatMap((node) => {
    const box = node.querySelector("rect").getBBox();
    const inside = [...node.querySelectorAll("text:not(.value)")];
    return inside.map((text) => (box.width - text.getBBox().width) / 2);
}))"""


def test_words_fit_their_boxes_whatever_fonts_are_installed(tab):
    tab.press("Next")
    tab.press("Next")
    assert 5 < tab.page.locator(".picture .node").evaluate_all(LEAST_MARGIN) < 20
