"""The report, opened from a file with no network."""

import pytest
from playwright.sync_api import expect

from engine import Stepper, load, optimize
from engine.equation import parse_equations
from engine.files.load import from_proto
from onnxstep.report import write_report
from onnxstep.samples import SAMPLES
from rules import select
from tests import tiny_models

ODD_NAME = "</template><img src=x> $title"


@pytest.fixture
def open_report(browser, tmp_path):
    """Any request but that for the file, and any error on the console, fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 720})
    page, path, faults = context.new_page(), tmp_path / "report.html", []
    page.on("request", lambda sent: sent.url.startswith(path.as_uri()) or faults.append(sent.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))

    def open_report(report):
        path.write_text(report, encoding="utf-8")
        page.goto(path.as_uri())
        expect(page.locator("#position")).to_have_text("Summary")
        return page

    yield open_report
    context.close()
    assert not faults


def reported(graph, rules, title="model", check=True):
    stepper = Stepper(graph, rules, check=check)
    optimize(stepper)
    return write_report(stepper, title)


def test_every_step_is_paged_through_with_buttons_and_keys(open_report):
    rules = [*parse_equations("wrong: Relu(x) => Abs(x)"), *select("default")]
    page = open_report(reported(load(SAMPLES["resnet_block"]), rules))
    headline, details, panes = (page.locator(each) for each in ("#headline", "#details", ".pane"))
    expect(page.locator("#summary")).to_contain_text("Relu → Abs wrong")

    page.get_by_role("button", name="Next").click()
    page.keyboard.press("ArrowRight")
    expect(headline).to_contain_text("Step 2: fuse_batch_norm_into_conv at stem_bn≈ rounding")
    expect(panes.first.locator(".node.removed").last).to_contain_text("BatchNormalization")
    expect(panes.last.locator(".node.added")).to_be_in_viewport(ratio=1)
    for words in ("a scale and a shift", "is a Conv node", "tolerance", "worst element"):
        expect(details).to_contain_text(words)

    page.keyboard.press("ArrowRight")
    expect(headline).to_contain_text("Left out: wrong at stem_relu≠ differs")
    page.reload()
    expect(panes.last.locator(".node.added")).to_contain_text("Abs")
    page.get_by_role("button", name="Back").click()
    expect(headline).to_contain_text("Step 2")

    page.keyboard.press("Home")
    expect(page.locator("#summary")).to_be_visible()
    for rule in page.locator("nav .rule").all_text_contents()[1:]:
        page.keyboard.press("ArrowRight")
        expect(headline).to_contain_text(rule)
        expect(panes.first.locator(".node.removed").first).to_be_visible()
    expect(page.get_by_role("button", name="Next")).to_be_disabled()


def test_a_long_report_is_packed_and_still_opens(open_report, monkeypatch):
    monkeypatch.setattr("onnxstep.report._PLAIN_BYTES", 0)
    body = "t0 = Relu(x);" + "".join(f"t{i + 1} = Identity(t{i});" for i in range(100))
    graph = tiny_models.graph("float[2] x", body + "y = Neg(t100)")
    report = reported(graph, select("drop_identity"), check=False)
    assert len(report) < 100_000
    page = open_report(report)
    page.keyboard.press("End")
    expect(page.locator("#headline")).to_contain_text("Step 100: drop_identity at t100")
    page.locator("nav a").nth(40).click()
    expect(page.locator(".node.removed")).to_contain_text("t40")


def test_names_appear_as_typed(open_report):
    model = tiny_models.model("float[2] x", "a = Identity(x); y = Relu(a)")
    model.graph.node[0].name = ODD_NAME
    page = open_report(reported(from_proto(model), select("drop_identity"), ODD_NAME, check=False))
    page.keyboard.press("ArrowRight")
    for place in ("h1", "#headline", "#details", ".node.removed text >> nth=0"):
        expect(page.locator(place)).to_contain_text(ODD_NAME)
    expect(page.locator("img")).to_have_count(0)


def test_the_app_has_a_button_for_it(tab, open_report):
    tab.press("Next")
    tab.open_section("Download")
    page = open_report(tab.download("Report: every step").path().read_text(encoding="utf-8"))
    page.keyboard.press("End")
    expect(page.locator("#headline")).to_contain_text("Step 1: fuse_pad_into_conv")
    assert tab.step == 1
