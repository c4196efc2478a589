"""Inputs for models whose dims depend on each other, such as decoders with a cache."""

import numpy as np
import pytest

from engine import Stepper
from engine.check import Checker, Guesser, InputSettings, Policy, Relations, Verdict
from engine.equation import parse_equations
from engine.stepping.pins import pin_dims
from tests.tiny_models import graph

NAMED = ("batch", "sequence", "total", "past")
OPTIMUM = ("batch", "sequence", '"past_length + 1"', "past_length")
MASKINGS = {
    "broadcast": "keep = Unsqueeze(mask, one)",
    "sliced": "n = Shape<start=1, end=2>(present); cut = Slice(mask, zero, n, one);"
    "keep = Unsqueeze(cut, one)",
    "gathered": "n = Shape<start=1, end=2>(present); end = Squeeze(n);"
    "at = Range(start, end, step); got = Gather<axis=1>(mask, at); keep = Unsqueeze(got, one)",
}


def decoder(names=NAMED, masking="broadcast", last="y = MatMul(weights, present)"):
    batch, sequence, total, past = names
    return graph(
        f"int64[{batch},{sequence}] a, int64[{batch},{total}] mask, int64[{batch},{sequence}] c,"
        f"float[{batch},{past},4] d",
        f"""word = Gather(words, a); place = Gather(places, c); x = Add(word, place);
        present = Concat<axis=1>(d, x); keys = Transpose<perm=[0,2,1]>(present);
        scores = MatMul(x, keys); {MASKINGS[masking]}; bias = Cast<to=1>(keep);
        masked = Add(scores, bias); weights = Softmax(masked); {last}""",
        "float[100,4] words; float[64,4] places; int64[1] one = {1}; int64[1] zero = {0};"
        "int64 start = {0}; int64 step = {1}; int64[1] many = {40}",
        outputs="y present",
    )


def shapes(model, **settings):
    """(batch, new tokens, mask length, cached tokens) of each input set that ran."""
    baseline = Checker(model, InputSettings(**settings), Policy()).baseline
    assert not baseline.problem and not baseline.warnings
    sets = [each.values for each in baseline.input_sets]
    return [(*each["a"].shape, each["mask"].shape[1], each["d"].shape[1]) for each in sets]


@pytest.mark.parametrize("masking", MASKINGS)
@pytest.mark.parametrize("names", [NAMED, OPTIMUM, "pqrs", "????", ("b", "total", "past", "n")])
def test_a_decoder_gets_a_padded_batch_prefill_and_decode(names, masking):
    assert shapes(decoder(names, masking)) == [(2, 7, 12, 5), (3, 6, 6, 0), (1, 1, 5, 4)]


def test_positions_count_the_tokens_that_are_no_padding():
    guesser = Guesser(decoder("????"), InputSettings())
    _, prefill, decode = (next(guesser.guesses(number)) for number in range(3))
    assert prefill.values["mask"].tolist() == [[1] * 6, [1, 1, 1, 1, 1, 0], [0, 0, 1, 1, 1, 1]]
    assert prefill.values["c"][[0, 2]].tolist() == [[0, 1, 2, 3, 4, 5], [0, 0, 0, 1, 2, 3]]
    assert decode.values["c"].tolist() == [[4]]
    assert "prefill" in prefill.label and "decode" in decode.label


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"dims": {"past": 20}}, [(2, 7, 27, 20), (3, 6, 26, 20), (1, 1, 21, 20)]),
        ({"dims": {"total": 4}}, [(2, 2, 4, 2), (3, 4, 4, 0), (1, 1, 4, 3)]),
        ({"shapes": {"mask": (1, 9), "a": (1, 2)}}, [(1, 2, 9, 7)] * 3),
        (
            {"arrays": {"mask": np.ones((1, 9), np.int64)}},
            [(1, 4, 9, 5), (1, 9, 9, 0), (1, 1, 9, 8)],
        ),
    ],
)
def test_the_other_dims_follow_those_that_are_given(given, expected):
    assert shapes(decoder(), **given) == expected


def test_sizes_that_cannot_run_are_explained_with_their_flags():
    settings = InputSettings({"batch": 1, "sequence": 3, "past": 5, "total": 4})
    problem = Checker(decoder(), settings, Policy()).baseline.problem
    assert "Add masked needs sequence+past = total." in problem
    assert "total=4 is set by --input-shape mask:1,4" in problem


def test_a_pinned_dim_follows_the_graph_and_not_its_name():
    stepper = Stepper(decoder(OPTIMUM), [])
    pin_dims(stepper, {"past_length": 5})
    assert stepper.graph.pinned == {"past_length": 5}
    pin_dims(stepper, {"sequence": 3})
    assert stepper.graph.pinned["past_length + 1"] == 8
    assert stepper.check_outputs().verdict is Verdict.IDENTICAL


def test_names_are_a_hint_where_the_graph_says_nothing():
    model = graph(
        "int64[b,n] ids, int64[b,total_length] mask, float[b,2,past_length,4] cache",
        "y = custom.Attend(ids, mask, cache)",
        outputs="y",
    )
    assert Relations(model).implied_by({"n": 3, "past_length": 5})["total_length"] == 8


def test_a_dim_that_is_broadcast_stays_free_beside_a_given_one():
    model = graph("float[N,3] a, float[M,3] b", "y = Add(a, b)")
    assert next(Guesser(model, InputSettings()).guesses(0)).dims == {"N": 2, "M": 2}
    assert next(Guesser(model, InputSettings({"N": 1})).guesses(0)).dims == {"N": 1, "M": 2}


def test_a_size_probe_moves_the_dims_that_depend_on_each_other():
    last = "short = Slice(mask, zero, many, one); y = Identity(short)"
    stepper = Stepper(decoder(last=last), [])
    stepper.set_rules(parse_equations("whole: Slice(x, a, b, c) => x"))
    outcome = stepper.apply(stepper.next_match()).outcome
    assert outcome.verdict is Verdict.DIFFERS and "total=41" in outcome.reason
