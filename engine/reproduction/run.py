"""Run before.onnx and after.onnx on the inputs beside this file. Exit 1 if they differ.

Needs only numpy and onnxruntime: python run.py
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it has to be set before the import
import onnxruntime

HERE = Path(__file__).parent


def run(model: str, inputs: str) -> dict[str, Any]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(HERE / model, options, ["CPUExecutionProvider"])
    arrays = dict(np.load(HERE / inputs))
    feeds = {each.name: feed(each.name, arrays) for each in session.get_inputs()}
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(names, feeds), strict=True))


def try_to_run(model: str, inputs: str) -> dict[str, Any] | None:
    try:
        return run(model, inputs)
    except Exception as error:  # onnxruntime's errors have no other base class
        print(f"{inputs}: {model} does not run: {str(error)!r}")
        return None


def feed(name: str, arrays: dict[str, Any]) -> Any:
    """A tensor, or else the items of a sequence."""
    if name in arrays:
        return arrays[name]
    return [array for key, array in arrays.items() if key.startswith(f"{name}[")]


def compare(old: Any, new: Any, step: dict[str, Any]) -> tuple[bool, str]:
    """Whether the two agree, and how well."""
    if isinstance(old, list):
        items = [compare(a, b, step) for a, b in zip(old, new, strict=False)]
        if len(old) != len(new):
            return False, f"{len(old)} items became {len(new)}"
        return min(items, default=(True, "identical"))
    if (old.dtype, old.shape) != (new.dtype, new.shape):
        return False, f"{old.dtype}{list(old.shape)} became {new.dtype}{list(new.shape)}"
    unequal = (old != new) & ((old == old) | (new == new))  # NaN equals NaN
    if not unequal.any():
        return True, "identical"
    if step["relative_error"]:  # the step is meant to lose accuracy
        a, b = (side[np.isfinite(old)].astype(float) for side in (old, new))
        if (error := np.linalg.norm(b - a) / np.linalg.norm(a)) <= step["relative_error"]:
            return True, f"rounding, relative error {error:.2g}"
    if old.dtype.name in step["tolerances"]:
        relative, of_scale, most = step["tolerances"][old.dtype.name]
        scale = np.abs(old[np.isfinite(old)]).max(initial=0)
        unequal = ~np.isclose(
            new, old, relative, min(of_scale * float(scale), most), equal_nan=True
        )
        if not unequal.any():
            return True, f"rounding, max |d| {np.abs(new - old)[np.isfinite(old)].max():.2g}"
    first = tuple(np.argwhere(unequal)[0].tolist())
    return (
        False,
        f"{unequal.sum()} of {old.size} differ: {list(first)} was {old[first]}, is {new[first]}",
    )


def main() -> int:
    step = json.loads((HERE / "step.json").read_text())
    print(f"{step['rule']!r} at {step['node']!r}: {step['verdict']}. {step['note']}")
    all_agree = True
    for inputs, label in step["inputs"].items():
        before, after = (try_to_run(side, inputs) for side in ("before.onnx", "after.onnx"))
        if before is None or after is None:
            all_agree = False
            continue
        for name in before:
            agree, words = compare(before[name], after[name], step)
            print(f"{inputs} {label!r}: {name!r}: {words}")
            all_agree &= agree
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
