import json
import shlex
import sys

import pytest

import onnxstep
from engine import InputSettings, Stepper, Verdict, load
from engine.check.inputs.files import read_npz
from onnxstep.catalogue.rule_files import load_rule_files
from onnxstep.cli.main import main


@pytest.fixture
def check(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["onnxstep", "check", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


def test_a_counterexample_shows_its_numbers(check):
    code, said = check("Mul(x, full(1)) => x")
    assert code == 1
    assert "before    result = float32[2] [1, 1]" in said
    assert "after     result = float32[] 1" in said


def test_agreement_is_counted_apart_from_the_proof(check):
    code, said = check("Add(a, b) => Add(b, a)", "--instances", 20)
    assert code == 0
    assert "20 of 20 instances fired and 20 agreed" in said
    assert "\nProved: for all values, on all shapes: bit for bit in " in said


@pytest.mark.parametrize(
    ("equation", "status", "exit_code"),
    [
        ("Neg(Neg(x)) => x", "proved", 0),
        ("Add(Add(a, b), c) => Add(a, Add(b, c))", "proved_over_reals", 0),
        ("Sin(Neg(x)) => Neg(Sin(x))", "not_proved", 0),
        ("Neg(x) => x if x.rank > 99", "not_proved", 1),
        ("y = Div(x, x) => full(1) if x.dtype == float32", "refuted", 1),
    ],
)
def test_json_and_python_give_the_same_answer(check, equation, status, exit_code):
    code, said = check(equation, "--instances", 10, "--json")
    data, proof = (
        json.loads(said, parse_constant=pytest.fail),
        onnxstep.check(equation, instances=10),
    )
    assert (code, data["status"], proof.status) == (exit_code, status, status)
    assert data["scope"] == proof.scope
    assert (data["counterexample"] is not None) == (status == "refuted")


def test_json_of_several_rules_is_a_list(check):
    _, said = check("merge_transposes,drop_times_one", "--instances", 10, "--json")
    assert [each["status"] for each in json.loads(said)] == ["proved", "refuted"]


def test_no_instance_fired_is_not_a_pass(check):
    code, said = check("Neg(x) => x if x.rank > 99", "--instances", 5)
    assert code == 1 and "no instance fired" in said


def test_sets_rules_and_files(check, tmp_path):
    (file := tmp_path / "mine.txt").write_text("good: Neg(Neg(x)) => x\nbad: Abs(x) => x")
    code, said = check("user,merge_transposes", "--rule-file", file, "--instances", 10)
    assert code == 1
    assert "bad: Counterexample" in said
    assert "3 rules: 2 with no counterexample found, 1 refuted, 0 not checked" in said


def test_what_is_saved_differs_in_the_stepper(check, tmp_path):
    _, said = check("Sub(file, b) => Sub(b, file)", "--save", tmp_path / "my folder")
    words = shlex.split(said.partition("To step through it: ")[2])
    given = dict(zip(words[1::2], words[2::2], strict=True))
    inputs = InputSettings(arrays=read_npz(given["--inputs"]))
    stepper = Stepper(load(given["app"]), load_rule_files([given["--rule-file"]]), inputs)
    step = stepper.apply(stepper.next_match())
    assert step.verdict is Verdict.DIFFERS
    assert (inputs.arrays["file"], inputs.arrays["b"]) == (1, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["merge_transpose"], "Did you mean merge_transposes"),
        (["Sub(a, b) => Sub(b, c)"], "line 1, column 21: the pattern has no c"),
        (["Sub(a, b)"], "expected =>"),
        (["user"], "--rule-file"),
        (["user", "--rule-file", "missing.py"], "Cannot read missing.py"),
        (["Neg(x) => x", "--save", "no/such/folder"], "Cannot write into"),
    ],
)
def test_bad_input_is_exit_2(check, arguments, message):
    code, said = check(*arguments)
    assert code == 2 and message in said


def test_a_file_in_place_of_a_rule_gets_the_right_command(check):
    code, said = check("my rules.txt")
    assert code == 2
    assert "onnxstep check user --rule-file 'my rules.txt'" in said
