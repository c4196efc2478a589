"""What the user has opened or chosen stays while it is out of sight."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.mark.parametrize("page", ["Gallery", "Lessons"])
def test_what_is_open_outlasts_a_visit_to_another_page(tab, page):
    tab.open_panel("Costs")
    tab.panel.get_by_text("Latency").click()
    expect(tab.panel).to_contain_text("Take a step first")
    inputs = tab.open_section("Inputs")
    tab.open_page(page)
    if page == "Lessons":  # which have panels of their own
        tab.page.locator(".st-key-course button").first.click()
        tab.page.locator(".st-key-choices button").first.click()
        tab.page.get_by_text("Details", exact=True).click()
        tab.open_panel("Rule")
    tab.open_page("Stepper")
    expect(inputs.get_by_label("Seed")).to_be_visible()
    expect(tab.page.get_by_role("tab", selected=True)).to_have_text("Costs")
    expect(tab.panel).to_contain_text("Take a step first")
