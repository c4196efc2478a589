"""Every rule on its example, on variants of it, and on its near miss.

Outputs are compared by tests/judge.py on plain onnxruntime, not by the engine's own checker.
"""

from functools import cache
from pathlib import Path

import onnx.parser
import pytest

import rules
from engine import Stepper
from engine.files.load import from_proto
from engine.model.export import to_proto
from onnxstep.catalogue.examples import attempts, example, near_miss
from rules.catalogue import FAMILIES, RULES
from tests import judge, variants

SOUND = [name for name, rule in RULES.items() if rule not in FAMILIES["unsound"]]
TYPES = ["float16", "float64", "int32"]
OPSETS = [7, 10, 11, 13, 17, 21, 23, 25]
AT_OPSET_24_ALONE = ["fuse_swish", "lower_swish"]
FIRES, DOES_NOT_RUN = "fires", "does not run"


def model_of(name):
    return onnx.parser.parse_model(example(name).text)


def outcome(name, model):
    """FIRES once the step is known to keep the outputs, or else the rule's explanation."""
    stepper = Stepper(from_proto(model), [RULES[name]], check=False)
    attempt = attempts(RULES[name], stepper.graph)[0]
    assert not attempt.is_error, attempt
    if not attempt.fired:
        return str(attempt)
    stepper.apply(attempt)
    result = to_proto(stepper.graph)
    assert result.graph != model.graph
    assert judge.compare(model, result) is None
    return FIRES


@cache
def variant_outcome(name, variant):
    original = model_of(name)
    if variant == "static":
        model = variants.with_static_dims(original)
    elif variant in TYPES:
        model = variants.in_type(original, variant)
    else:
        model = variants.at_opset(original, variant)
    return outcome(name, model) if variants.runs(model) else DOES_NOT_RUN


@pytest.mark.parametrize("name", RULES)
def test_a_rule_fires_on_its_example_and_keeps_the_outputs(name):
    assert outcome(name, model_of(name)) == FIRES
    assert example(name).caption
    assert all(check.text for check in attempts(RULES[name], example(name).load())[0].checks)


@pytest.mark.parametrize("name", RULES)
def test_a_rule_explains_its_near_miss(name):
    miss = near_miss(name)
    onnx.checker.check_model(onnx.parser.parse_model(miss.text), full_check=True)
    assert not any(each.fired or each.is_error for each in attempts(RULES[name], miss.load()))
    assert miss.why and miss.caption
    assert miss.why in miss.attempt(RULES[name], miss.load()).failure.text


@pytest.mark.parametrize("name", [name for name in SOUND if name not in AT_OPSET_24_ALONE])
def test_a_rule_fires_at_every_opset_that_allows_it(name):
    outcomes = {opset: variant_outcome(name, opset) for opset in OPSETS}
    for opset, found in outcomes.items():
        assert found in (FIRES, DOES_NOT_RUN) or "opset" in found, f"at opset {opset}"
    assert outcomes[OPSETS[-1]] == FIRES
    assert list(outcomes.values()).count(FIRES) >= 2


def test_swish_is_made_only_where_onnxruntime_runs_it():
    """Once it runs Swish at later opsets, the guard of fuse_swish can go."""
    assert variant_outcome("lower_swish", 25) == DOES_NOT_RUN
    assert "cannot run Swish after opset 24" in variant_outcome("fuse_swish", 25)


@pytest.mark.parametrize("name", SOUND)
def test_a_rule_fires_with_static_dims_and_in_other_types_unless_its_example_says_not(name):
    outcomes = {each: variant_outcome(name, each) for each in ["static", *TYPES]}
    refusals = {each: why for each, why in outcomes.items() if why not in (FIRES, DOES_NOT_RUN)}
    dynamic = any(dim.dim_param for dim in variants.dims(model_of(name)))
    assert {*refusals, *["dynamic"] * (not dynamic)} == set(example(name).not_for), refusals
    assert outcomes["static"] != DOES_NOT_RUN


@pytest.mark.parametrize(
    ("variant", "share"), [(7, 0.6), (11, 0.75), ("static", 0.9), ("float16", 0.85), ("int32", 0.5)]
)
def test_the_variants_are_not_just_skipped(variant, share):
    fired = [name for name in SOUND if variant_outcome(name, variant) == FIRES]
    assert len(fired) >= share * len(SOUND)


def test_every_file_belongs_to_a_rule():
    files = Path(rules.__file__).with_name("examples").glob("*.onnxtxt")
    assert {path.name.partition(".")[0] for path in files} == set(RULES)


@pytest.mark.parametrize("name", RULES)
def test_a_rule_gives_its_reason_in_one_sentence(name):
    reason = RULES[name].reason
    assert reason.endswith(".") and ". " not in reason
