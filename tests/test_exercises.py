"""Every exercise is played to its end: pass, break, refusal and repair."""

from functools import partial

import pytest

from engine import BadInput, Stepper, load
from engine.counterexample import search
from engine.equation import parse_equations
from engine.files.save import to_bytes
from engine.stepping.run import run
from onnxstep.catalogue.examples import example
from onnxstep.ui.teaching import exercise
from onnxstep.ui.teaching.exercise import exercise_files, judge_repair, read_exercise
from onnxstep.ui.teaching.player import Player
from rules.catalogue import RULES, SETS

EXERCISES = {name: read_exercise(path) for name, path in exercise_files().items()}
REPAIRS = {name: each.parts[-1].repair for name, each in EXERCISES.items() if each.parts[-1].repair}

# What the sound rule's refusal must speak of: the guard that the exercise calls right.
REFUSALS = {
    "drop_times_one": "broadcast",
    "drop_zero_addend": "1e-10",
    "add_before_transposing": "perm",
    "scale_once": "int64",
    "drop_cast_round_trip": "int32",
    "drop_whole_slice": "step",
    "pad_inside_conv": "reflect",
    "scale_conv_weights": "channel",
    "move_mean_into_bias": "pad",
    "split_in_two": "step",
}


@pytest.fixture(autouse=True)
def brief_search(monkeypatch):
    monkeypatch.setattr(exercise, "search", partial(search, instances=40))


def test_each_unsound_rule_has_an_exercise_and_is_in_no_other_set():
    assert {rule.name for rule in SETS["unsound"]} == set(EXERCISES) == set(REFUSALS)
    others = {rule for name, rules in SETS.items() if name != "unsound" for rule in rules}
    assert not others & set(SETS["unsound"])


@pytest.mark.parametrize("name", EXERCISES)
def test_the_rule_passes_then_breaks_and_the_sound_rule_refuses(name):
    player = Player(EXERCISES[name])
    friendly = player.play(0, revealed=False)
    assert friendly.end.origin.rule is RULES[name]
    assert friendly.end.verdict in ("identical", "rounding")
    broken = player.play(1, revealed=False)
    assert (broken.end.origin.rule, broken.end.verdict) == (RULES[name], "differs")
    assert broken.stepper.check_outputs().verdict == "differs"
    refusal = player.play(1, revealed=True).refusal
    assert refusal.rule in SETS["default"] and REFUSALS[name] in refusal.failure.text
    assert Stepper(example(name).load(), [refusal.rule], check=False).matches()


@pytest.mark.parametrize("name", EXERCISES)
def test_one_choice_is_right_and_the_others_get_feedback(name):
    choices = EXERCISES[name].parts[1].choices
    assert sum(choice.is_right for choice in choices) == 1
    assert all(choice.is_right or choice.feedback for choice in choices)


@pytest.mark.parametrize("name", REPAIRS)
def test_the_equation_does_what_the_rule_does(name):
    def result(rules, model):
        stepper = Stepper(load(model), rules, check=False)
        run(stepper)
        return to_bytes(stepper.graph)

    for model in (example(name).path, REPAIRS[name].case):
        assert result(parse_equations(REPAIRS[name].equation), model) == result(
            [RULES[name]], model
        )


@pytest.mark.parametrize("name", REPAIRS)
def test_the_search_refutes_the_equation_and_accepts_the_solution(name):
    repair = REPAIRS[name]
    unrepaired = judge_repair(repair, repair.equation)
    assert not unrepaired.passed and unrepaired.findings.counterexample
    solved = judge_repair(repair, repair.solution)
    assert solved.passed and solved.findings.agreed >= 20


@pytest.mark.parametrize(
    ("name", "guard"),
    [
        ("drop_zero_addend", "and abs(k) < 1e-12"),
        ("drop_zero_addend", "and k <= 0"),
        ("drop_cast_round_trip", "and middle.dtype == float64"),
        ("add_before_transposing", "and p[0] == q[0]"),
        ("scale_once", "and x.dtype != int64"),
        ("drop_cast_round_trip", "and is_float(middle)"),
        ("pad_inside_conv", 'if p.mode != "reflect"'),
        ("pad_inside_conv", 'if p.mode != "reflect" and p.mode != "edge"'),
        ("drop_whole_slice", "and steps != [-1]"),
        ("drop_whole_slice", "and steps[0] > 0 and steps[-1] > 0"),
        ("scale_once", "and x.dtype != int64 and x.dtype != int32"),
        ("scale_once", "and x.dtype not in (int64, int32, int16, int8, uint8, uint16, uint32)"),
        ("add_before_transposing", "and p[0] == q[0] and p[-1] == q[-1]"),
        ("drop_zero_addend", "and abs(k) < 1e-44"),
        ("scale_once", "and x.rank == 2 and x.dtype != int64"),
        ("scale_once", "and (is_float(x) or x.rank > 8)"),
        ("scale_once", "and (is_float(x) or x.rank == 1 and x.shape[0] > 700)"),
        ("drop_times_one", "if x.rank == y.rank and x.shape[-3:] == y.shape[-3:]"),
        ("drop_times_one", "if x.rank == y.rank and x.shape[-7:] == y.shape[-7:]"),
        ("drop_times_one", "if x.shape == y.shape or x.rank == 3 and x.dtype == uint16"),
    ],
)
def test_a_guard_that_only_dodges_the_one_case_is_no_repair(name, guard, monkeypatch):
    monkeypatch.setattr(exercise, "search", search)
    equation = f"{REPAIRS[name].equation} {guard}"
    assert not Stepper(load(REPAIRS[name].case), parse_equations(equation), check=False).matches()
    judgement = judge_repair(REPAIRS[name], equation)
    assert not judgement.passed and judgement.findings.counterexample


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("y = Mul(x, full(1)) => x if 1 == 2", "no longer fires"),
        ("y = Mul(x, full(1)) => x if x.shape == y.shape and x.rank == 3", "no longer fires"),
        ("Neg(Neg(x)) => x", "no longer fires"),
        ("Mul(x, k) => Mul(k, x)", "saves less"),
        ("Mul(x, full(1)) => Neg(x)", "wrong on the first model"),
    ],
)
def test_a_rule_that_gives_up_its_work_is_no_repair(equation, message):
    judgement = judge_repair(REPAIRS["drop_times_one"], equation)
    assert not judgement.passed and message in judgement.objection


@pytest.mark.parametrize("text", ["", "Mul(x, full(1)) =>", "Neg(Neg(x)) => x\nNot(Not(x)) => x"])
def test_a_repair_is_one_equation(text):
    with pytest.raises(BadInput):
        judge_repair(REPAIRS["drop_times_one"], text)
