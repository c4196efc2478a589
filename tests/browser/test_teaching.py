"""A lesson and an exercise on a projector, by keyboard alone; and the Costs tab."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

PROJECTOR = (1280, 720)

OWN_LESSON = """\
---
model: tiny.onnxtxt
rules: drop_identity
---
# My own lesson
## Only part
```steps
run
```
It is gone.
"""
TINY = '<ir_version: 8, opset_import: ["": 18]> g (float[2] x) => (float[2] y)'


def press(tab, key, then_see):
    tab.page.keyboard.press(key)
    expect(tab.page.get_by_text(then_see).first).to_be_visible()
    tab.settle()


def fits_the_screen(tab):
    return tab.page.get_by_test_id("stMain").evaluate("e => e.scrollHeight <= e.clientHeight + 1")


def test_lesson_one_by_keyboard(open_tab):
    tab = open_tab("/lessons", size=PROJECTOR)
    page = tab.page
    press(tab, "1", "A rule rewrites a graph")
    expect(page.locator(".graph-view .node").filter(has_text="Identity")).to_be_visible()
    expect(page.locator(".node.removed, .node.open, .controls")).to_have_count(0)
    assert fits_the_screen(tab)

    press(tab, "1", "You said")
    expect(page.locator(".node.removed")).to_contain_text("Identity")
    expect(tab.controls).to_contain_text("identical")
    assert fits_the_screen(tab)
    page.keyboard.press("ArrowRight")  # must not reveal the next part's step
    tab.settle()
    assert tab.step == 1

    press(tab, "n", "One step makes room")
    press(tab, "3", "✓ Right")
    assert page.url.endswith("?lesson=patterns&step=2&answer=3")
    page.reload()
    expect(page.get_by_text("Both Negs are gone")).to_be_visible()
    expect(tab.controls).to_contain_text("drop_double_negation")
    tab.settle()
    press(tab, "ArrowLeft", "drop_identity")
    assert tab.step == 1

    press(tab, "n", "A guard decides")
    expect(page.get_by_text("after step 2: 3 nodes")).to_be_visible()
    press(tab, "1", "✓ Right")
    press(tab, "n", "Ask why not")
    press(tab, "2", "y.dtype is int32")
    expect(page.locator(".node.failed")).to_contain_text("Cast")
    assert fits_the_screen(tab)

    press(tab, "o", "Open matches")
    assert tab.step == 3
    assert "lesson_model=lessons%2Fpatterns.onnxtxt&step=3" in page.url
    page.go_back()
    expect(page.get_by_text("y.dtype is int32").first).to_be_visible()


def test_an_exercise_by_keyboard(open_tab):
    tab = open_tab("/?exercise=drop_times_one", size=PROJECTOR)
    page = tab.page
    expect(tab.controls).to_contain_text("identical")
    press(tab, "n", "Which guard is missing?")
    expect(tab.controls).to_contain_text("differs")
    press(tab, "2", "does not fire at tokens")
    assert fits_the_screen(tab)
    press(tab, "n", "Repair it")

    box = page.locator("textarea")
    for _ in range(12):
        if not box.evaluate("box => box === document.activeElement"):
            page.keyboard.press("Tab")
    expect(box).to_be_focused()
    page.keyboard.press("Control+End")
    page.keyboard.type(" if x.rank == y.rank")
    press(tab, "Control+Enter", "Counterexample:")
    page.keyboard.type(" and x.shape == y.shape")
    press(tab, "Control+Enter", "✓ Repaired")
    page.keyboard.press("Tab")
    press(tab, "n", "Plus zero")


def test_a_teachers_folder(open_tab, start_server, tmp_path):
    (tmp_path / "tiny.onnxtxt").write_text(TINY + "{ a = Identity(x)  y = Relu(a) }")
    (tmp_path / "1-own.md").write_text(OWN_LESSON)
    (tmp_path / "2-broken.md").write_text(OWN_LESSON.replace("run", "sprint"))
    tab = open_tab("/lessons", server=start_server("--lessons", tmp_path))
    expect(tab.page.get_by_role("alert")).to_contain_text("2-broken.md, line 8")
    press(tab, "1", "It is gone.")
    expect(tab.controls).to_contain_text("2 → 1 node")


def test_costs_latency_and_two_branches(open_tab):
    tab = open_tab("/?lesson=order&step=2&answer=1")
    press(tab, "o", "Open matches")
    tab.open_panel("Costs")
    expect(tab.panel.locator("tr", has_text="nodes")).to_contain_text("−50%")
    expect(tab.panel.get_by_test_id("stVegaLiteChart")).to_be_visible()

    tab.panel.get_by_text("Two branches").click()
    tab.press("Measure latency")
    expect(tab.panel).to_contain_text("interleaved rounds")
    expect(tab.panel.locator("tr", has_text=" ms")).to_have_count(2)

    tab.press("Steps and graphs side by side")
    first, second = (tab.page.get_by_role("dialog").locator(".graph-view").nth(i) for i in (0, 1))
    expect(first.locator(".node").filter(has_text="BatchNormalization")).to_have_count(2)
    expect(second.locator(".node").filter(has_text="Split")).to_have_count(1)
    expect(second.locator(".node").filter(has_text="BatchNormalization")).to_have_count(0)
    expect(tab.page.get_by_role("dialog")).to_contain_text("fuse_batch_norm_into_conv at a")


def test_a_teachers_slip_is_named_and_shapes_are_choices(start_server, open_tab, tmp_path):
    question = "Which shape?\n\n```\ny = Relu(x)\n```\n<!-- easy -->\n- [ ] [3]\n- [x] [2]\n\n```\n"
    (tmp_path / "own.md").write_text(OWN_LESSON.replace("```steps\n", question))
    (tmp_path / "tiny.onnxtxt").write_text(TINY + "{ y = Relu(x) }")
    tab = open_tab("/?lesson=own", server=start_server("--lessons", tmp_path))
    expect(tab.page.get_by_role("alert")).to_contain_text("line 16: this block never runs")
    expect(tab.page.locator(".st-key-lesson")).not_to_contain_text("easy")
    press(tab, "2", "✓ Right: [2]")
    expect(tab.page.locator(".st-key-lesson")).to_contain_text("Which shape?")


def test_the_costs_table_fits_a_phone(open_tab):
    tab = open_tab("/?sample=transformer_layer&step=3", size=(390, 800))
    tab.open_panel("Costs")
    box = tab.panel.locator(".facts").bounding_box()
    assert box["x"] + box["width"] <= 390
