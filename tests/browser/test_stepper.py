from playwright.sync_api import expect


def test_it_opens_on_a_sample_with_the_first_match_drawn(tab):
    assert tab.step == 0
    expect(tab.controls).to_contain_text("preview")
    expect(tab.page.locator(".pane .node.removed").first).to_be_visible()
    expect(tab.page.locator(".st-key-upload")).to_be_in_viewport()
