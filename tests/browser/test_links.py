"""Links lead to the same screen in another browser, and Back leads to the one before."""

import pytest
from playwright.sync_api import expect


def path_of(tab):
    return tab.page.url.removeprefix(tab.server.url)


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/?lesson=fusion", ".st-key-lesson"),
        ("/?rule=drop_identity", ".gallery-heading"),
        ("/?pair=wrong_fusion", ".fault"),
        ("Gallery", ".gallery-heading"),
    ],
)
def test_back_leaves_a_page_at_once(open_tab, path, shown):
    tab = open_tab("/?sample=if_branches&step=1")
    if path.startswith("/"):
        tab.page.goto(tab.server.url + path)
    else:
        tab.open_page(path)
    expect(tab.page.locator(shown)).to_be_visible()
    tab.settle()
    tab.page.go_back()
    expect(tab.controls).to_have_attribute("data-step", "1")
    tab.settle()
    assert path_of(tab) == "/?sample=if_branches&step=1"


def test_open_step_works_on_every_trip(open_tab):
    tab = open_tab("/?pair=wrong_fusion")
    for _ in range(2):
        tab.press("Open step 2")
        expect(tab.controls).to_have_attribute("data-step", "2")
        tab.press("Back")
        tab.open_page("Compare")


def test_a_link_from_a_lesson_leads_to_the_other_tools_faulty_step(open_tab):
    tab = open_tab("/?lesson=other_tool&step=2&answer=1")
    tab.page.get_by_role("button", name="Open this model in the stepper").click()
    expect(tab.models).to_have_count(1)
    tab.settle()
    elsewhere = open_tab(path_of(tab))
    for each in (tab, elsewhere):
        expect(each.controls.locator(".rule")).to_have_text("Pad + MaxPool → MaxPool")
        expect(each.controls.locator(".verdict")).to_contain_text("differs")
        expect(each.controls.locator(".notice")).to_be_empty()


def test_a_link_to_a_near_miss_opens_its_explanation(open_tab):
    tab = open_tab("/gallery?rule=merge_transposes")
    tab.press("Open the near miss")
    explanation = tab.page.locator(".st-key-why_answer").inner_text()
    assert "merge_transposes" in explanation
    assert open_tab(path_of(tab)).page.locator(".st-key-why_answer").inner_text() == explanation
