"""ONNX's own operator tests still pass after the rules. ONNXSTEP_THOROUGH=1 runs all of them."""

import os
import warnings
from collections import Counter
from functools import cache

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from engine import Stepper, limits
from engine.errors import brief
from engine.files.load import from_proto
from engine.model.export import to_proto
from engine.stepping.run import Reason, run
from rules import select
from tests.judge import _session

EVERY = 1 if os.environ.get("ONNXSTEP_THOROUGH") else 16


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def assert_passes(case, model, inputs):
    names = [info.name for info in model.graph.input]
    results = _session(model).run(None, {name: inputs[name] for name in names})
    for want, got in zip(map(plain, case.data_sets[0][1]), results, strict=True):
        pairs = zip(want, got, strict=True) if isinstance(want, list) else [(want, got)]
        for wanted, found in ((np.asarray(plain(a)), np.asarray(b)) for a, b in pairs):
            assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(found, wanted, case.rtol, case.atol)
            else:
                np.testing.assert_array_equal(found, wanted)


@cache
def all_cases():
    with warnings.catch_warnings(action="ignore"):
        from onnx.backend.test.case.node import collect_testcases

        return sorted(collect_testcases(), key=lambda case: case.name)


@cache
def passing_cases(freeze):
    """The cases that onnxruntime passes before any rule has run."""
    found = []
    for case in all_cases()[::EVERY]:
        names = (info.name for info in case.model.graph.input)
        inputs = dict(zip(names, map(plain, case.data_sets[0][0]), strict=True))
        opsets = [each.version for each in case.model.opset_import if not each.domain]
        try:
            model = frozen(case.model, inputs) if freeze else case.model
            assert_passes(case, model, inputs)
        except Exception:  # onnxruntime lacks the op, or disagrees with the test
            continue
        if min(opsets, default=limits.MIN_OPSET) >= limits.MIN_OPSET:
            found.append((case, model, inputs))
    return found


def frozen(model, inputs):
    """The model with each tensor input as an initializer."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    copy.ir_version = max(copy.ir_version, 4)
    for info in list(copy.graph.input):
        if info.type.HasField("tensor_type"):
            copy.graph.initializer.append(numpy_helper.from_array(inputs[info.name], info.name))
            copy.graph.input.remove(info)
    return copy


def is_float16_chain(model, inputs):
    """Folding rounds each node's result to float16, where onnxruntime goes on in float32."""
    in_half = any(getattr(each, "dtype", None) == np.float16 for each in inputs.values())
    return in_half and len(model.graph.node) > 1


@pytest.mark.parametrize("freeze", [False, True], ids=["inputs", "frozen"])
@pytest.mark.parametrize("rules", ["default", "lower"])
def test_operator_cases_still_pass(rules, freeze):
    counts, failures = Counter(), []
    for case, model, inputs in passing_cases(freeze):
        if freeze and rules == "default" and is_float16_chain(model, inputs):
            counts.update(["left out"])
            continue
        try:
            stepper = Stepper(from_proto(model), select(rules), check=False)
            assert run(stepper).reason is Reason.NOTHING_LEFT
            result = to_proto(stepper.graph)
            onnx.checker.check_model(result)
            assert_passes(case, result, inputs)
            counts.update(passed=1, rewritten=int(len(stepper.steps) > 1))
        except Exception as error:
            failures.append(f"{case.name}: {brief(repr(error))}")
    print(f"{rules}, frozen={freeze}: {dict(counts)}")
    assert not failures, "\n".join(failures)
    assert counts["passed"] > 1000 // EVERY
    assert counts["rewritten"] > 0
