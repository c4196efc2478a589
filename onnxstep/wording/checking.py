"""What the editor and `onnxstep check` say alike."""

from typing import Any

import numpy as np

from engine.counterexample import Counterexample, numbers
from engine.proof import Proof


def number_rows(found: Counterexample) -> list[tuple[str, str]]:
    """The nodes, their operands, and the result before and after the rewrite."""
    rows = [("" if i else f"opset {found.opset}", line) for i, line in enumerate(found.nodes)]
    rows += [(kind, f"{name} = {numbers(array)}") for name, kind, array in found.operands]
    if found.output:
        sides = {"before": found.before, "after": found.after}
        rows += [(side, f"{found.output} = {numbers(array)}") for side, array in sides.items()]
    elif source := found.attempt.is_error and found.attempt.checks[-1].source:
        rows.append(("rule", f"{source.file}, line {source.line}: {source.code}"))
    return rows


def proof_json(proof: Proof) -> dict[str, Any]:
    found = proof.counterexample
    return {
        "rule": proof.rule.name,
        "status": proof.status.value,
        "scope": proof.scope,
        "counterexample": found and _counterexample_json(found),
        "passed": proof.passed,
        "instances": {"built": proof.built, "fired": proof.fired, "agreed": proof.agreed},
        "summary": proof.summary,
    }


def _counterexample_json(found: Counterexample) -> dict[str, Any]:
    def operands(wanted: str) -> dict[str, Any]:
        return {name: _tensor_json(a) for name, kind, a in found.operands if kind == wanted}

    return {
        "reason": found.reason,
        "opset": found.opset,
        "nodes": found.nodes,
        "inputs": operands("input"),
        "constants": operands("constant"),
        "output": found.output or None,
        "before": _tensor_json(found.before),
        "after": _tensor_json(found.after),
    }


def _tensor_json(array: Any) -> Any:
    """JSON has no NaN and no infinity, so they are strings."""
    if not isinstance(array, np.ndarray):
        return None if array is None else str(array)
    values = [
        each if isinstance(each, int | float) and np.isfinite(float(each)) else str(each)
        for each in array.ravel().tolist()
    ]
    return {"dtype": array.dtype.name, "shape": list(array.shape), "values": values}
