"""A click that crosses a redraw still carries the values of the page before it."""

import pytest

from tests.browser.wire import Wire
from tests.debugging import NEGATIVE_ZERO

expect = pytest.importorskip("playwright.sync_api").expect


def test_an_upload_stays_open(tab):
    wire = Wire(tab)
    tab.open_section("Rules")
    tab.page.route("**/upload/**", lambda route: (wire.hold(), route.continue_()))
    tab.page.locator(".st-key-upload input[type=file]").set_input_files(NEGATIVE_ZERO)
    wire.wait_for_a_finished_run()
    tab.page.get_by_role("tab", name="Rule", exact=True).click()
    wire.release()
    tab.settle()
    expect(tab.controls).to_contain_text("9 nodes")
    expect(tab.models).to_have_count(2)


def test_a_jump_in_a_model_that_has_been_put_away_leaves_the_new_one_alone(open_tab):
    tab = open_tab("/?sample=resnet_block&step=2")
    wire = Wire(tab)
    tab.page.locator(".graph-view .pane").nth(1).locator(".node.added").click()
    jump = tab.panel.get_by_role("button", name="Step 1", exact=True)
    expect(jump).to_be_visible()
    tab.settle()
    with wire.held_back():
        tab.sidebar.get_by_role("combobox", name="Sample").click()
        tab.page.get_by_role("option", name="inception_block").click()
        wire.wait_for_a_finished_run()
        jump.click()
    tab.settle()
    assert tab.page.url.endswith("sample=inception_block&step=0")
