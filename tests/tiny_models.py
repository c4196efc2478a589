"""Models of a line or two, for tests of patterns and rules."""

import re

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

from engine import Stepper
from engine.files.load import from_proto
from engine.model.export import to_proto
from engine.stepping.run import Reason, run
from rules import select
from tests import judge, variants


def model(inputs, body, constants="", outputs="y", opset=18):
    """Statements and constants are separated by `;`. A constant with no `=` is random."""
    rng = np.random.default_rng(0)
    declared = [each.strip() for each in constants.split(";") if each.strip()]
    given = ", ".join(each for each in declared if "=" in each)
    made = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : {opset}, "custom" : 1]>
        tiny ({inputs}) => ({", ".join(outputs.split())}) <{given}> {{ {body.replace(";", " ")} }}
    """)
    for kind, *sizes, name in (re.findall(r"\w+", each) for each in declared if "=" not in each):
        array = np.asarray(rng.uniform(0.5, 2, list(map(int, sizes))), np.float32)
        made.graph.initializer.append(numpy_helper.from_array(array, name))
        assert kind == "float"
    return onnx.shape_inference.infer_shapes(made)


def graph(*arguments, **options):
    return from_proto(model(*arguments, **options))


def variant(original, opset=None, dtype="float32"):
    changed = variants.in_type(original, dtype)
    del changed.graph.value_info[:]
    return variants.at_opset(changed, opset) if opset else changed


def ops_after(original, rules):
    """Run the rules to their end, unchecked; see that the outputs are kept; count the ops."""
    stepper = Stepper(from_proto(original), select(rules), check=False)
    assert run(stepper).reason is Reason.NOTHING_LEFT
    assert not Stepper(stepper.graph, stepper.rules, check=False).matches()
    result = to_proto(stepper.graph)
    assert judge.compare(original, result) is None
    return judge.census(result.graph)
