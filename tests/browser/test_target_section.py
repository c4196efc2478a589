"""The Target section: what it chooses becomes steps, and a link leads to them."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect


def test_a_fixed_dim_and_a_forbidden_op_reach_the_run_and_its_link(open_tab):
    tab = open_tab("/?example=lower_function&rules=default")
    section = tab.open_section("Target")
    section.get_by_role("textbox").fill("two")
    tab.press("Fix these dims")
    expect(section).to_contain_text("is not a dim and its size")
    section.get_by_role("textbox").fill("2")
    tab.press("Fix these dims")
    expect(tab.controls).to_contain_text("pin_dim")
    section.get_by_role("combobox").first.click()
    tab.page.keyboard.type("Softsign")
    tab.page.keyboard.press("Enter")
    tab.page.keyboard.press("Escape")
    tab.settle()
    tab.press("Next")
    expect(tab.controls).to_contain_text("lower_function")

    elsewhere = open_tab(tab.page.url.removeprefix(tab.server.url))
    assert elsewhere.step == 2
    expect(elsewhere.controls).to_contain_text("lower_function")
    expect(elsewhere.open_section("Target")).to_contain_text("Fixed: N = 2")
