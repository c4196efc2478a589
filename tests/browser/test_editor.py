"""Writing rules in the browser: equations, counterexamples, rule files and onnxscript rules."""

from pathlib import Path

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

TRAPS = Path(__file__).parents[1] / "cases" / "traps"
MODEL = """<ir_version: 8, opset_import: ["" : 18]>
g (float[2,3] x) => (float[2,3] y) <float two = {2}, float three = {3}>
{ a = Mul(x, two)  b = Mul(a, three)  c = Mul(b, two)  y = Tanh(c) }
"""
DOUBLING = '''
@rule("y = Mul(x, full(2))")
def doubling(x):
    """Twice is a sum."""
    return op.Add(x, x)
'''


def type_equations(tab, text):
    box = tab.panel.get_by_role("textbox", name="Equations")
    box.fill(text)
    box.press("Control+Enter")
    tab.settle()


def save(path, text):
    """All at once, or the app might load the file while it is empty."""
    (draft := path.with_suffix(".draft")).write_text(text)
    draft.replace(path)


@pytest.fixture
def model(tmp_path):
    (path := tmp_path / "scalings.onnxtxt").write_text(MODEL)
    return path


def test_an_equation_is_checked_drawn_matched_and_applied(tab, model, tmp_path):
    tab.upload(model)
    tab.open_panel("Write a rule")
    expect(tab.panel).to_contain_text("name: PATTERN => REPLACEMENT if CONDITION")

    type_equations(tab, "# twice\ndoubling: Mul(x, full(2)) => Add(x, z)")
    expect(tab.panel.get_by_role("alert")).to_contain_text(
        "Line 2, column 37: the pattern has no z"
    )

    marker = tmp_path / "executed"
    type_equations(tab, f"Relu(x) => x if open({str(marker)!r}, 'w')")
    expect(tab.panel.get_by_role("alert")).to_contain_text("there is no function open")
    assert not marker.exists()

    type_equations(tab, "Erf(Neg(x)) => Neg(Erf(x))")
    expect(tab.panel).to_contain_text("0 matches, 0 near misses")
    expect(tab.panel.locator(".graph-view")).to_contain_text("Erf")

    type_equations(tab, "doubling: Mul(x, full(2)) => Add(x, x)")
    expect(tab.panel).to_contain_text("2 matches, 1 near miss")
    tab.panel.get_by_role("combobox", name="Matches and near misses").click()
    tab.page.get_by_role("option", name="✗ at b").click()
    tab.settle()
    expect(tab.panel.get_by_role("alert")).to_contain_text("should be filled with 2")

    tab.press("Next")
    expect(tab.controls).to_contain_text("doubling")
    expect(tab.controls).to_contain_text("identical")
    expect(tab.panel).to_contain_text("1 match, 1 near miss, 1 applied")


def test_a_counterexample_opens_in_the_stepper_and_the_model_comes_back(tab, model):
    tab.upload(model)
    tab.press("Next")
    tab.open_panel("Write a rule")
    tab.panel.get_by_role("textbox", name="Equations").fill("swap: Sub(a, b) => Sub(b, a)")
    tab.press("Find a counterexample")
    expect(tab.panel.get_by_role("alert")).to_contain_text("result was -1.0 and is 1.0")
    expect(tab.panel).to_contain_text("b = float32[] 2")

    tab.press("Open in the stepper")
    expect(tab.controls).to_contain_text("swap")
    expect(tab.controls).to_contain_text("differs")

    tab.page.get_by_role("button", name="scalings").click()
    tab.settle()
    expect(tab.sidebar).to_contain_text("scalings.onnxtxt")
    assert tab.step == 1

    type_equations(tab, "Neg(Neg(x)) => x\nAbs(Neg(x)) => Abs(x)")
    box = tab.panel.get_by_role("textbox", name="Equations")
    box.fill(f"{box.input_value()}\nSub(a, b) => Sub(b, a)")
    tab.page.get_by_role("button", name="Find a counterexample").click(delay=90)
    expect(tab.panel.get_by_role("alert")).to_contain_text("equation_3: ")

    type_equations(tab, "swap: Sub(a, b) => Sub(b, a) if a.rank > 99")
    tab.press("Find a counterexample")
    expect(tab.panel.get_by_role("alert")).to_contain_text("no instance fired")

    type_equations(tab, "swap: Add(a, b) => Add(b, a)")
    tab.press("Find a counterexample")
    expect(tab.panel).to_contain_text("200 of 200 instances fired and 200 agreed")


def test_a_saved_rule_file_is_reloaded_and_its_faults_cost_nothing(start_server, open_tab, model):
    rules = model.with_name("my rules.py")
    rules.write_text(DOUBLING)
    tab = open_tab(server=start_server(model, "--rule-file", rules))
    main = tab.page.get_by_test_id("stMain")
    tab.press("Next")
    expect(tab.controls).to_contain_text("doubling")

    save(rules, DOUBLING.replace("def doubling(x):", "def doubling(x)"))
    expect(main).to_contain_text("my rules.py, line 3: SyntaxError")

    save(rules, DOUBLING.replace("op.Add(x, x)", "op.Add(x, x.shape[7])"))
    expect(main).not_to_contain_text("SyntaxError")
    tab.settle()
    tab.press("Next")
    expect(main).to_contain_text("IndexError")
    expect(main).to_contain_text("line 5: return op.Add(x, x.shape[7])")
    assert tab.step == 1

    save(rules, DOUBLING.replace("Add(x, x)", "Sub(x, x)"))
    expect(main).not_to_contain_text("IndexError")
    tab.settle()
    tab.press("Next")
    expect(tab.controls).to_contain_text("differs")
    assert tab.step == 2


def test_onnxscript_rules_step_and_explain_themselves(start_server, open_tab, tmp_path):
    pytest.importorskip("onnxscript")
    rules = tmp_path / "theirs.py"
    rules.write_text("from onnxscript.rewriter.rules.common import add_0_rule, slice_split_rule")
    server = start_server(TRAPS / "tiny_epsilon_is_not_zero.onnxtxt", "--rule-file", rules)
    tab = open_tab(server=server)
    tab.press("Next")
    expect(tab.controls).to_contain_text("add_0_rule")
    expect(tab.controls).to_contain_text("differs")
    expect(tab.page.locator(".graph-view .pane").nth(1).locator(".node.added")).to_contain_text(
        "Identity"
    )

    tab.upload(TRAPS / "slice_pair_odd_length.onnxtxt")
    tab.open_panel("Write a rule")
    tab.panel.get_by_role("combobox", name="Rule to show").click()
    tab.page.get_by_role("option", name="slice_split_rule").click()
    tab.settle()
    tab.panel.get_by_role("combobox", name="Matches and near misses").click()
    tab.page.get_by_role("option", name="✗ at right").click()
    tab.settle()
    expect(tab.panel.get_by_role("alert")).to_contain_text("tolist() is [2]")
    tab.press("Next")
    expect(tab.controls).to_contain_text("slice_split_rule")
    expect(tab.controls).to_contain_text("differs")


def test_a_proof_follows_the_search_and_is_shown_beside_the_step(tab, model):
    tab.upload(model)
    tab.open_panel("Write a rule")
    needle = "y = Where(Equal(Mul(x, x), full(1522756)), Neg(x), x) => x if y.shape == x.shape"
    needle += " and x.dtype == float32"
    type_equations(tab, f"swap: Mul(a, b) => Mul(b, a)\nneedle: {needle}")
    tab.panel.get_by_role("button", name="Find a counterexample").click()
    expect(tab.panel).to_contain_text("Proved: for all values, on all shapes", timeout=120_000)
    expect(tab.panel.get_by_role("alert")).to_contain_text("1234", timeout=120_000)
    tab.settle()
    tab.panel.get_by_role("button", name="Open in the stepper").click()
    expect(tab.controls).to_contain_text("differs")
    tab.open_panel("Why it fired")
    expect(tab.panel).to_contain_text("The rule is refuted")
