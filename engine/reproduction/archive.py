"""The zip file of a reproduction."""

from __future__ import annotations

import io
import json
import sys
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from engine import limits
from engine.check import TOLERANCES
from engine.errors import BadInput
from engine.reproduction.cut import cut_out
from engine.reproduction.models import model_of
from engine.stepping import Step, Stepper

_SCRIPT = Path(__file__).with_name("run.py")


def reproduction(stepper: Stepper, step: Step) -> bytes:
    """A zip of before.onnx, after.onnx, their inputs, and run.py, which compares the two."""
    if step.parent is None:
        raise BadInput("The original model is not a step, so there is nothing to reproduce.")
    if stepper.checker is None:
        raise BadInput("Checking is off, so there are no inputs to export.")
    cut = cut_out(stepper.checker.on(stepper.graph_at(step.parent)), step)
    if sum(t.array.nbytes for t in cut.before.constants.values()) > limits.MAX_FILE_BYTES // 2:
        raise BadInput("This step cannot be exported: its nodes hold over 1 GB of weights.")
    cases = {f"inputs_{number}.npz": case for number, case in enumerate(cut.cases, 1)}
    about = {
        "rule": step.origin.name,
        "node": step.origin.node.label,
        "verdict": step.verdict,
        "reason": step.why,
        "note": cut.note,
        "inputs": {file: case.label for file, case in cases.items()},
        "tolerances": _tolerances(step),
        "relative_error": 0
        if step.fault
        else min(step.outcome.allowance.tolerance or 0, sys.float_info.max),
    }
    return _zip(
        {
            "before.onnx": model_of(cut.before, cut, "before").SerializeToString(),
            "after.onnx": model_of(cut.after, cut, "after").SerializeToString(),
            **{file: npz_bytes(case.values) for file, case in cases.items()},
            "step.json": json.dumps(about, indent=2).encode(),
            "run.py": _SCRIPT.read_bytes(),
        }
    )


def _tolerances(step: Step) -> dict[str, tuple[float, ...]]:
    """By dtype: relative, of the scale, and the most that the second may come to.

    A step that differs is held to what its worst element was allowed.
    """
    worst = step.fault and step.fault.worst
    if not (worst and worst.relative_tolerance):
        return {name: (*each, sys.float_info.max) for name, each in TOLERANCES.items()}
    return {
        name: (worst.relative_tolerance, of_scale, worst.absolute_tolerance)
        for name, (_, of_scale) in TOLERANCES.items()
    }


def npz_bytes(values: Mapping[str, Any]) -> bytes:
    """What np.savez would write, for any names. A sequence's items are `name[0]`, `name[1]`."""
    return _zip(dict(_npy_files(values)))


def _npy_files(values: Mapping[str, Any]) -> Iterator[tuple[str, bytes]]:
    for name, value in values.items():
        if isinstance(value, list):
            yield from _npy_files({f"{name}[{index}]": item for index, item in enumerate(value)})
        else:
            file = io.BytesIO()
            np.save(file, value.astype(str) if value.dtype == object else value)
            yield f"{name}.npy", file.getvalue()


def _zip(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # no date, so the same step gives the same bytes
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, data)
    return buffer.getvalue()
