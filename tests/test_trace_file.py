"""Damaged and foreign files are refused with a message, never with a traceback."""

import json
import random

import pytest

from engine import BadInput, load
from engine.trace import parse_trace, read_trace, replay
from rules.catalogue import RULES
from tests.debugging import STORED_MODEL, STORED_TRACE

TEXT = STORED_TRACE.read_text()
ODD_VALUES = [None, True, -1, 0, 3, 2**70, 0.5, "", "x", "a => (", [], [[]], [1, 2], {}, {"x": 1}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        (TEXT[:500], "cut short"),
        ("[" * 100_000, "damaged"),
        ('{"steps": []}', "not a trace"),
        (TEXT.replace('"version": 1', '"version": 4'), "newer format, version 4"),
        (
            TEXT.replace('"version": 1', '"version": "1"'),
            r"Expected `int`, got `str` - at `\$.version`",
        ),
        (TEXT.replace('"seed": 3', '"seed": NaN'), "NaN is not JSON"),
        (
            TEXT.replace('"rule": "double", ', ""),
            r"missing required field `rule` - at `\$.steps\[1\]`",
        ),
        (TEXT.replace('"differs"', '"fine"'), r"'fine' - at `\$.steps\[\d\].verdict`"),
        (TEXT.replace('"id": 3', '"id": 2'), "id 2 is not free"),
        (TEXT.replace('"parent": 2', '"parent": 7'), "follows step 7"),
        (TEXT.replace('"parent": 6', '"parent": 4'), "does not follow the applied step 6"),
        (TEXT.replace("[1, 4]", "[1000000, 1000000]"), "do not fit its dtype.*inputs.arrays"),
        (TEXT.replace('"float32"', '"object"'), "do not fit its dtype.*inputs.arrays"),
    ],
    ids=lambda each: each[:30] if len(each) < 50 else "",
)
def test_the_message_names_the_fault(text, message):
    with pytest.raises(BadInput, match=message):
        parse_trace(text.encode())


def test_a_trace_as_editors_save_it_or_with_later_keys_is_the_same_trace():
    text = TEXT.replace('"opset"', '"comment": 1, "opset"').replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        assert parse_trace(text.encode(encoding)).steps == read_trace(STORED_TRACE).steps


def test_python_in_place_of_an_equation_is_not_run(tmp_path):
    trace, witness = json.loads(TEXT), tmp_path / "ran"
    trace["steps"][1]["equation"] = f"Mul(x, y) => open({str(witness)!r}, 'w')"
    with pytest.raises(BadInput, match="equation in the trace cannot be read"):
        replay(load(STORED_MODEL), parse_trace(json.dumps(trace).encode()), RULES)
    assert not witness.exists()


def slots(value):
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    return [slot for key in keys for slot in [(value, key), *slots(value[key])]]


def with_a_changed_field(rng):
    trace = json.loads(TEXT)
    holder, key = rng.choice(slots(trace))
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice(ODD_VALUES)
    return json.dumps(trace).encode()


def with_changed_bytes(rng):
    data, at = bytearray(TEXT.encode()), rng.randrange(len(TEXT))
    data[at : at + rng.randrange(3)] = rng.choices(
        b'0123456789-e."[]{},\\\xff\0', k=rng.randrange(3)
    )
    return bytes(data)


@pytest.mark.parametrize("damage", [with_a_changed_field, with_changed_bytes])
def test_fuzzed_traces_open_or_are_refused(damage):
    rng, outcomes = random.Random(0), set()
    for _ in range(400):
        try:
            trace = parse_trace(damage(rng))
            outcomes.add(replay(load(STORED_MODEL), trace, RULES, check=False).arrived)
        except BadInput:
            outcomes.add("refused")
    assert outcomes == {True, False, "refused"}
