"""A diagnosis and a reduction, in words and as JSON."""

from __future__ import annotations

from typing import Any

from engine.diagnosis import Diagnosis, Fault, FaultKind
from engine.reduction import Reduction
from onnxstep.wording.comparing import size_text
from onnxstep.wording.explaining import counted

_DOES = {
    FaultKind.LOAD: "does not load",
    FaultKind.RUN: "does not run",
    FaultKind.NAN: "makes numbers that are not finite",
}


def headline(fault: Fault) -> str:
    node = fault.node
    return f"{f'{node.kind} {node.label}' if node else 'The model'} {_DOES[fault.kind]}"


def inputs_of(fault: Fault) -> str:
    """Nothing for a model that fails whatever it is fed."""
    return "" if fault.kind is FaultKind.LOAD else fault.case.label


def lines(diagnosis: Diagnosis) -> list[str]:
    if not (fault := diagnosis.fault):
        tried = "; ".join(case.label for case in diagnosis.passed)
        return ["No fault found: the model loads and runs.", f"  inputs: {tried}"]
    said = [f"{headline(fault)}: {fault.reason}"]
    said += [f"  {each.name}: {each.type}  {each.values}".rstrip() for each in fault.operands]
    return [
        *said,
        *filter(None, [inputs_of(fault) and f"  inputs: {inputs_of(fault)}", fault.advice]),
    ]


def as_json(diagnosis: Diagnosis) -> dict[str, Any]:
    fault = diagnosis.fault
    return {
        "node": diagnosis.node_name,
        "kind": str(fault.kind) if fault else None,
        "reason": fault.reason if fault else "",
        "op": fault.node.kind if fault and fault.node else None,
        "operands": [each._asdict() for each in fault.operands] if fault else [],
        "inputs": [each.label for each in ([fault.case] if fault else diagnosis.passed)],
        "advice": fault.advice if fault else "",
        "notes": list(diagnosis.notes),
    }


def reduction_line(reduction: Reduction) -> str:
    before, after = reduction.start.graph, reduction.best.graph
    nodes = f"{before.node_count:,} -> {counted(after.node_count, 'node', 'nodes')}"
    weights = f"{size_text(before.weight_bytes)} -> {size_text(after.weight_bytes)} of weights"
    return f"{nodes}, {weights}, {counted(reduction.calls, 'try', 'tries')}"


def ops_left(reduction: Reduction, most: int = 12) -> str:
    kinds = [node.kind for node in reduction.best.graph.walk() if not node.tensor]
    return ", ".join(kinds[:most]) + ", …" * (len(kinds) > most)


def revealed(reduction: Reduction) -> str:
    return f"Not made anonymous: {'; '.join(reduction.revealed)}." if reduction.revealed else ""
