"""The "Why not?" panel, as an engineer uses it."""

import onnx
import pytest

from tests.debugging import CONVS, TRANSPOSES, choose
from tests.judge import load_case

expect = pytest.importorskip("playwright.sync_api").expect

FUSE = "fuse_batch_norm_into_conv"


def asking_about(tab, model):
    tab.upload(model)
    expect(tab.models.filter(has_text=model.name)).to_be_visible()
    tab.settle()
    tab.open_panel("Why not?")
    return tab.page.locator(".st-key-why_question"), tab.page.locator(".st-key-why_answer")


def test_from_a_clicked_conv_to_the_match_that_lets_it_fuse(tab):
    question, answer = asking_about(tab, CONVS)
    tab.page.locator(".graph-view .node.removed").first.click()
    expect(answer).to_contain_text(f"{FUSE}: it matches")

    question.get_by_text("lower_bias").click()
    expect(answer).to_contain_text("The rule is also switched off")
    tab.press("Switch it on")
    expect(question.get_by_text("lower_bias", exact=True)).to_be_visible()

    choose(tab, "Node", "conv_aprt")
    expect(question).to_contain_text("Did you mean conv_apart")
    choose(tab, "Node", "c2")
    expect(answer).to_contain_text("is read by Identity (node copy)")
    expect(answer).to_contain_text("It would fire if you first applied drop_identity at copy.")
    expect(answer.locator(".node.failed")).to_contain_text(["BatchNormalization", "Identity"])
    tab.press("Apply that first")
    tab.press("Apply it")
    expect(answer).to_contain_text("step 2 has applied it here")


def test_a_rule_lists_its_near_misses_by_cause_and_names_stay_text(tab, tmp_path):
    model, name = load_case(CONVS)[0], "![](a.png) <b>__bn__</b>"
    model.graph.node[-1].name = name
    onnx.save(model, tmp_path / "convs.onnx")
    question, answer = asking_about(tab, tmp_path / "convs.onnx")
    question.get_by_text("Of a rule").click()
    choose(tab, "Rule", FUSE)
    expect(question).to_contain_text("1 match, 3 near misses")
    expect(answer).to_contain_text('also the graph output "features"')

    question.get_by_text("1 place: the square root must be real").click()
    expect(answer).to_contain_text("is -0.9999")
    expect(answer).to_contain_text("convs.py line")
    expect(answer).to_contain_text(f"y comes from BatchNormalization (node {name})")
    expect(answer.locator(".node.failed")).to_contain_text(["const(var)", "negative"])

    question.get_by_text("At a node").click()
    choose(tab, "Node", "c4")
    question.get_by_text("fuse_scale_into_conv").click()
    expect(question).to_contain_text(name)


def test_a_match_at_a_node_that_is_gone_is_told_in_the_past(tab):
    tab.open_panel("Why not?")
    tab.panel.get_by_text("At a node").click()
    choose(tab, "Node", "stem_conv")
    expect(tab.panel).to_contain_text(f"{FUSE}: it matches")
    tab.press("Next")
    expect(tab.panel).to_contain_text(f"{FUSE}: it matched at step 0")


def test_a_consumed_match_has_a_jump_to_the_step_that_consumed_it(tab):
    question, answer = asking_about(tab, TRANSPOSES)
    tab.press("Run")
    question.get_by_text("Of a rule").click()
    choose(tab, "Rule", "merge_transposes")
    question.get_by_text("1 place: consumed by an earlier step").click()
    expect(answer).to_contain_text("until step 1, drop_identity_transpose at idle")
    tab.press("Go to step 1")
    assert tab.step == 1
