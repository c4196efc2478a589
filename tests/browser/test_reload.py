"""What a reload brings back, and what it says of the rest."""

import pytest

from tests.debugging import NEGATIVE_ZERO

expect = pytest.importorskip("playwright.sync_api").expect

EQUATIONS = "# a + b & c\nwrong: Relu(x) => Abs(x)"


def test_equations_and_their_steps_come_back_and_a_lost_upload_is_named(tab):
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
    tab.page.reload()
    expect(tab.controls).to_contain_text("Upload it again")


def test_a_link_with_a_broken_equation_says_so(open_tab):
    expect(open_tab("/?equations=Relu(x").controls).to_contain_text("never closed")
