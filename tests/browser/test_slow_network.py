"""A click that crosses a redraw still carries the values of the page before it."""

import pytest

from tests.browser.wire import Wire
from tests.debugging import NEGATIVE_ZERO

expect = pytest.importorskip("playwright.sync_api").expect


def test_an_upload_stays_open(tab):
    wire = Wire(tab)
    tab.open_section("Rules")
    tab.page.route("**/upload_file/**", lambda route: (wire.hold(), route.continue_()))
    tab.page.locator(".st-key-upload input[type=file]").set_input_files(NEGATIVE_ZERO)
    wire.wait_for_a_finished_run()
    tab.page.get_by_role("tab", name="Rule", exact=True).click()
    wire.release()
    tab.settle()
    expect(tab.controls).to_contain_text("9 nodes")
    assert "Back to" not in tab.sidebar.inner_text()
