"""Nothing acts on another model, step or rule than the one on screen."""

from playwright.sync_api import expect

from engine import load
from tests.debugging import NEGATIVE_ZERO


def test_a_second_tab_downloads_the_step_that_it_shows(tab):
    tab.upload(NEGATIVE_ZERO)
    tab.press("Next")
    tab.open_section("Download")
    other = tab.beside()
    other.press("Next")
    download = tab.download("Model at step 1")
    assert download.suggested_filename == "negative_zero_step1.onnx"
    assert load(download.path()).node_count == 8
    other.models.last.locator(".close").click()
    other.press("Close it")
    tab.page.get_by_role("button", name="Model at step 1").click()
    expect(tab.sidebar).to_contain_text("has been closed in another tab")


def test_the_next_model_has_its_panes_and_no_error_of_another(tab, tmp_path):
    tab.press("Run")
    expect(tab.page.locator(".overview")).to_be_visible()
    (tmp_path / "bad.onnx").write_bytes(b"\x08junk")
    tab.upload(tmp_path / "bad.onnx")
    expect(tab.controls).to_contain_text("bad.onnx")
    tab.upload(NEGATIVE_ZERO)
    expect(tab.page.locator(".st-key-stepper_panes")).to_be_visible()
    tab.models.first.click()
    expect(tab.controls).to_contain_text("nothing left")


def test_every_equation_in_the_box_is_checked(tab):
    tab.open_panel("Write a rule")
    tab.panel.locator("textarea").fill("Relu(x) => Abs(x)\nNeg(Neg(x)) => x")
    tab.press("Find a counterexample")
    results = tab.page.locator(".st-key-editor_answer .notice")
    expect(results).to_have_class(["notice error", "notice success", "notice success"])
    expect(results.last).to_contain_text("Proved")


def test_after_a_trace_the_editor_checks_the_equation_that_it_shows(tab):
    tab.open_panel("Write a rule")
    tab.panel.locator("textarea").fill("mine: Relu(x) => Abs(x)")
    tab.press("Next")
    tab.panel.locator("textarea").fill("other: Neg(Neg(x)) => x")
    tab.press("Show matches")
    tab.open_section("Trace")
    tab.upload(tab.download("Save trace").path(), box="trace_upload")
    expect(tab.models).to_have_count(2)
    tab.settle()
    tab.press("Find a counterexample")
    expect(tab.panel.locator("textarea")).to_have_value("other: Neg(Neg(x)) => x")
    expect(tab.page.locator(".st-key-editor_answer .notice").first).to_contain_text("other: ")


def test_a_bad_dim_leaves_the_other_controls(open_tab):
    tab = open_tab("/?sample=transformer_layer")
    for title, button, other in (
        ("Target", "Fix these dims", "Forbid these ops"),
        ("Inputs", "Use these", "Real inputs"),
    ):
        section = tab.open_section(title)
        section.get_by_role("textbox").first.fill("two")
        tab.press(button)
        expect(section.get_by_role("alert").first).to_be_visible()
        expect(section).to_contain_text(other)
