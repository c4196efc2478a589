"""The Gallery page: find a rule, read it, and take it to the stepper."""

import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect


def pane(tab, key, index=0):
    return tab.page.locator(f".st-key-gallery_{key} .pane").nth(index)


def test_find_a_rule_read_it_and_step_through_its_example(tab):
    tab.open_page("Gallery")
    rows = tab.sidebar.locator(".picker .row")
    expect(rows.nth(80)).to_be_attached()
    tab.sidebar.get_by_role("searchbox").fill("zeros PAD conv")
    expect(rows).to_have_count(1)
    rows.click()
    main = tab.page.locator(".stMain")
    expect(main.locator("h3")).to_have_text("fuse_pad_into_conv")
    expect(tab.page).to_have_url(re.compile(r"gallery\?rule=fuse_pad_into_conv$"))

    expect(main).to_contain_text("A Conv can add zeros around its input by itself.")
    expect(pane(tab, "pattern")).to_contain_text("Pad")
    expect(pane(tab, "step", 0).locator(".node.removed")).to_have_count(2)
    expect(pane(tab, "step", 1).locator(".node.added")).to_have_count(1)
    expect(main.locator(".verdict")).to_have_text(re.compile("identical|rounding"))
    expect(pane(tab, "refusal").locator(".node.failed")).to_contain_text("Pad")
    expect(main).to_contain_text('needs mode == "constant", but mode is "reflect"')
    expect(main).to_contain_text("def fuse_pad_into_conv(")

    tab.press("Open in the stepper")
    expect(tab.controls).to_contain_text("fuse_pad_into_conv")
    tab.press("Next")
    assert tab.step == 1
    expect(tab.controls).to_contain_text(re.compile(r"2 \S+ 1 node"))


def test_a_link_leads_to_a_rule_and_its_near_miss_to_the_reason(open_tab):
    tab = open_tab("/gallery?rule=fuse_matmul_add")
    tab.press("Open the near miss")
    expect(tab.panel).to_contain_text("Gemm takes only matrices")
    tab.open_page("Gallery")
    expect(tab.page.locator(".stMain h3")).to_have_text("fuse_matmul_add")


def test_a_mistyped_link_and_a_fruitless_search_say_so(open_tab):
    tab = open_tab("/gallery?rule=fuse_gleu")
    expect(tab.page.get_by_role("alert")).to_contain_text("Did you mean fuse_gelu")
    tab.sidebar.get_by_role("searchbox").fill("**nothing**")
    expect(tab.sidebar).to_contain_text("No rule has all these words.")
