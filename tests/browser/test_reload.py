"""No reload, lost connection or other model costs any work."""

import pytest

from tests.browser.wire import Wire
from tests.debugging import NEGATIVE_ZERO

expect = pytest.importorskip("playwright.sync_api").expect

EQUATIONS = "# a + b & c\nwrong: Relu(x) => Abs(x)"


def test_equations_and_their_steps_come_back_and_so_does_an_upload(tab, open_tab):
    tab.open_panel("Write a rule")
    tab.panel.locator("textarea").fill(EQUATIONS)
    tab.press("Show matches")
    tab.press("Run")
    tab.page.reload()
    tab.settle()
    expect(tab.controls).to_contain_text("wrong at stem_relu")
    tab.open_panel("Write a rule")
    expect(tab.panel.locator("textarea")).to_have_value(EQUATIONS)

    tab.upload(NEGATIVE_ZERO)
    tab.press("Next")
    tab.page.reload()
    expect(tab.controls).to_contain_text("9 → 8 nodes")
    (cookie,) = (each for each in tab.page.context.cookies() if each["name"] == "onnxstep_browser")
    assert cookie["httpOnly"] and cookie["value"] not in tab.page.url
    stranger = open_tab("/" + tab.page.url.rpartition("/")[2])
    expect(stranger.controls).to_contain_text("not open in this browser")
    expect(stranger.models).to_have_count(1)

    tab.models.first.click()
    expect(tab.controls).to_contain_text("wrong at stem_relu")
    tab.page.go_back()
    expect(tab.controls).to_contain_text("9 → 8 nodes")
    tab.page.go_forward()
    expect(tab.controls).to_contain_text("wrong at stem_relu")
    expect(tab.models).to_have_count(2)


def test_a_tab_that_streamlit_has_forgotten_finds_its_model(start_server, open_tab):
    server = start_server(env={"STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL": "1"})
    tab = open_tab("/?sample=if_branches", server=server)
    wire = Wire(tab)
    tab.upload(NEGATIVE_ZERO)
    tab.press("Next")
    wire.cut(seconds=2)
    tab.settle()
    tab.press("Next")
    expect(tab.controls).to_contain_text("9 → 7 nodes")
    expect(tab.models).to_have_count(2)


def test_an_example_has_a_link_and_back_leads_to_where_it_was_opened(open_tab):
    tab = open_tab("/gallery?rule=fuse_batch_norm_into_conv")
    tab.press("Open in the stepper")
    tab.press("Next")
    elsewhere = open_tab("/" + tab.page.url.rpartition("/")[2])
    tab.page.reload()
    for each in (tab, elsewhere):
        expect(each.controls).to_contain_text("step 1 of 1")
        expect(each.controls).to_contain_text("fuse_batch_norm_into_conv")
    tab.page.go_back()
    expect(tab.page.locator(".gallery-heading")).to_contain_text("fuse_batch_norm_into_conv")


def test_the_theme_outlasts_a_reload_on_another_page(tab):
    tab.page.get_by_test_id("stMainMenu").click()
    tab.page.get_by_role("menuitemradio", name="Dark").click()
    tab.page.keyboard.press("Escape")
    tab.open_page("Lessons")
    tab.page.reload()
    expect(tab.page.locator(".stApp")).to_have_css("color-scheme", "dark")


def test_a_link_with_a_broken_equation_says_so(open_tab):
    expect(open_tab("/?equations=Relu(x").controls).to_contain_text("never closed")
