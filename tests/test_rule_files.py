import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine import BadInput, Stepper, Verdict, limits
from engine.files.load import from_proto, parse
from engine.files.save import to_bytes
from engine.rewrite import RuleFault
from onnxstep.catalogue.rule_files import WatchedRuleFiles, load_rule_files
from rules import select
from tests import tiny_models

MODEL = """<ir_version: 8, opset_import: ["" : 18]>
g (float[2,3] x) => (float[2,3] y) <float two = {2}> { y = Mul(x, two) }"""
DOUBLING = '''\
@rule("y = Mul(x, const(k))")
def doubling(x, k):
    """Twice is a sum."""
    need(np.all(k == 2))
    return op.Add(x, x)
'''
IMPORTS = "import numpy as np\nfrom engine import limits, rule, op, need\n"


def saved(folder, name, text):
    (path := folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rules.py", DOUBLING),
        ("engine.py", IMPORTS + DOUBLING),
        ("mes règles.PY", "\ufeff" + DOUBLING.replace("\n", "\r\n")),
        ("rules.txt", "# Twice is a sum.\ndoubling: Mul(x, full(2)) => Add(x, x)"),
        ("RULES.TXT", "\ufeff# Twice is a sum.\r\ndoubling: Mul(x, full(2)) => Add(x, x)\r\n"),
    ],
)
def test_a_file_forms_the_set_user(tmp_path, name, text):
    (rule,) = select("user", load_rule_files([saved(tmp_path, name, text)]))
    assert (rule.name, rule.reason) == ("doubling", "Twice is a sum.")
    assert "Add(x, x)" in rule.source_text
    stepper = Stepper(parse(MODEL), [rule])
    assert stepper.apply(stepper.next_match()).verdict is Verdict.IDENTICAL


def test_a_file_may_import_its_neighbour(tmp_path):
    saved(tmp_path, "neighbour_of_rules.py", "TWO = 2")
    text = "from neighbour_of_rules import TWO\n" + DOUBLING.replace("== 2", "== TWO")
    assert Stepper(parse(MODEL), load_rule_files([saved(tmp_path, "r.py", text)])).matches()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.py", DOUBLING.replace("k):", "k)"), "r.py, line 2: SyntaxError"),
        ("r.py", "\nimport no_such_module", "r.py, line 2: ModuleNotFoundError"),
        ("r.py", "def f():\n    1 / 0\nf()", "r.py, line 2: ZeroDivisionError"),
        ("r.py", "raise SystemExit(0)", "r.py, line 1: SystemExit"),
        ("r.py", "\n" + DOUBLING.replace("Mul", "Mull"), "r.py, line 2: in the pattern"),
        ("r.py", DOUBLING.replace("x, k)", "x, kk)"), "has no name kk"),
        ("r.py", "x = 1", "has no @rule function"),
        ("r.py", "a = 1\0", "r.py"),
        ("r.txt", "\n", "has no equation"),
        ("r.txt", "\nNeg(x) => Ngg(x)", "r.txt, line 2, column 11: there is no op"),
        ("r.txt", "Neg(x) => x".encode("utf-16"), "not UTF-8"),
        ("r.onnx", DOUBLING, "is no rule file"),
    ],
)
def test_a_broken_file_is_reported_with_its_line(tmp_path, name, text, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        load_rule_files([saved(tmp_path, name, text)])


def test_two_files_cannot_share_a_rule_name(tmp_path):
    first, second = (saved(tmp_path, name, DOUBLING) for name in ("a.py", "b.py"))
    assert len(load_rule_files([first, first])) == 1
    with pytest.raises(BadInput, match="have a rule doubling"):
        load_rule_files([first, second])


@pytest.mark.parametrize(
    ("result", "message"),
    [("x.shape[9]", "IndexError"), ("op.Add(x)", "cannot take 1 inputs"), ("op.Ad(x)", "no op Ad")],
)
def test_a_faulty_rule_is_reported_with_its_line_and_changes_nothing(tmp_path, result, message):
    path = saved(tmp_path, "r.py", DOUBLING.replace("op.Add(x, x)", result))
    stepper = Stepper(parse(MODEL), load_rule_files([path]))
    with pytest.raises(RuleFault, match=message) as caught:
        stepper.next_match()
    assert f"r.py, line 5: return {result}" in str(caught.value)
    assert to_bytes(stepper.graph) == to_bytes(parse(MODEL))


def test_a_save_is_noticed_and_a_broken_one_keeps_the_old_rules(tmp_path):
    def explanation():
        graph = parse(MODEL)
        return files.rules[0].attempt(graph, graph.producer("y")).failure.text

    path = saved(tmp_path, "r.py", DOUBLING.replace("== 2", "== 3"))
    files = WatchedRuleFiles([path])
    version, rules = files.version, files.rules
    assert files.refresh() == version and files.rules is rules

    path.write_text("\n\n(")
    assert files.refresh() > version
    assert "line 3: SyntaxError" in files.error and files.rules is rules
    assert explanation() == "needs np.all(k == 3), but k is 2.0"

    path.unlink()
    files.refresh()
    assert "Cannot read" in files.error and files.rules is rules

    path.write_text("\n" + DOUBLING.replace("== 2", "== 40"))
    files.refresh()
    assert files.error == ""
    assert explanation() == "needs np.all(k == 40), but k is 2.0"


def test_a_step_keeps_the_text_that_it_was_taken_with(tmp_path):
    path = saved(tmp_path, "r.py", DOUBLING)
    stepper = Stepper(parse(MODEL), load_rule_files([path]), check=False)
    origin = stepper.apply(stepper.next_match()).origin
    path.write_text(DOUBLING.replace("== 2", "== 3"))
    load_rule_files([path])
    assert "k == 2" in origin.checks[-1].text and "k == 2" in origin.rule.source_text


HELPED = """
import scaling_helper

@rule("y = Neg(x)")
def scaled(x):
    "{}"
    return op.Mul(x, scaling_helper.factor())  # {}
"""


def test_a_rule_is_the_same_until_its_code_or_its_helpers_change(tmp_path):
    rules, helper = tmp_path / "mine.py", tmp_path / "scaling_helper.py"
    rules.write_text(HELPED.format("Why.", "a comment"))
    helper.write_text("def factor():\n    return -2.0\n")
    files = WatchedRuleFiles([rules])
    (first,) = files.rules
    rules.write_text("\n# more\n" + HELPED.format("Why so.", "another comment"))
    files.refresh()
    assert files.rules[0] is not first and files.rules[0].is_same_as(first)
    helper.write_text("def factor():\n    return -1.0\n")
    files.refresh()
    assert not files.rules[0].is_same_as(first)
    stepper = Stepper(from_proto(tiny_models.model("float[2] x", "y = Neg(x)")), files.rules)
    assert stepper.apply(stepper.next_match()).verdict == "identical"


FACTORY = """
from scaling_package.numbers import SHIFT

LIMIT = {limit}
TABLE = {{}}
TABLE["k"] = {entry}
UNUSED = {unused}

def within(k):
    return k < LIMIT

def make(k):
    @rule("y = Neg(x)")
    def scaled(x):
        need(within(k))
        return op.Mul(x, k * TABLE["k"] + SHIFT)
    return scaled

scaled = make({argument})
"""


@pytest.mark.parametrize("edited", ["limit", "entry", "argument", "shift", "unused"])
def test_a_rule_changes_with_all_that_its_source_depends_on(edited, tmp_path, monkeypatch):
    for name in ("scaling_package", "scaling_package.numbers", "scaling_package.base"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    (package := tmp_path / "scaling_package").mkdir()
    (package / "numbers.py").write_text("from .base import SHIFT")

    def digest(**numbers):
        numbers = dict.fromkeys(["limit", "entry", "argument", "shift", "unused"], 1) | numbers
        (package / "base.py").write_text(f"SHIFT = {numbers['shift']}")
        return load_rule_files([saved(tmp_path, "r.py", FACTORY.format(**numbers))])[0].digest

    assert (digest() == digest(**{edited: 22})) == (edited == "unused")


def test_a_digest_is_the_same_in_every_version_of_python(tmp_path):
    (found,) = load_rule_files([saved(tmp_path, "r.py", DOUBLING)])
    assert found.digest == "ast-6df18e807bc395ef"


@pytest.mark.parametrize("loop", ["while True: pass", "while True: __import__('time').sleep(0.01)"])
def test_an_endless_rule_is_stopped_with_its_line_once_in_any_thread(loop, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RULE_SECONDS", 0.1)
    path = saved(tmp_path, "r.py", DOUBLING.replace("return op.Add(x, x)", loop))
    stepper = Stepper(parse(MODEL), load_rule_files([path]), check=False)
    with pytest.raises(RuleFault, match=r"stopped after over 0.1 s.*r.py, line 5: while True"):
        ThreadPoolExecutor(1).submit(stepper.next_match).result(30)
    monkeypatch.setattr(limits, "RULE_SECONDS", 1000)
    assert stepper.rules[0].attempt(stepper.graph, stepper.graph.producer("y")).is_error


def test_an_endless_rule_file_is_stopped_and_can_be_mended(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RULE_FILE_SECONDS", 0.1)
    files = WatchedRuleFiles([path := saved(tmp_path, "r.py", "\nwhile True: pass")])
    assert "r.py, line 2: it was stopped after 0.1 s" in files.error
    monkeypatch.undo()
    path.write_text(DOUBLING)
    files.refresh()
    assert (files.error, len(files.rules)) == ("", 1)


@pytest.mark.parametrize(("name", "broken"), [("raises", "1 / 0"), ("cut", "("), ("absent", None)])
def test_a_helper_whose_first_import_fails_is_watched(name, broken, tmp_path):
    if broken:
        saved(tmp_path, f"helper_{name}.py", broken)
    files = WatchedRuleFiles([saved(tmp_path, "r.py", f"import helper_{name}\n{DOUBLING}")])
    assert files.error
    saved(tmp_path, f"helper_{name}.py", "MENDED = True")
    files.refresh()
    assert (files.error, len(files.rules)) == ("", 1)


def test_a_file_whose_only_equation_is_commented_out_has_no_rules(tmp_path):
    files = WatchedRuleFiles([path := saved(tmp_path, "r.txt", "Neg(Neg(x)) => x")])
    path.write_text("# Neg(Neg(x)) => x")
    files.refresh()
    assert (files.error, files.rules) == ("", [])
