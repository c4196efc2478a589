"""What onnxruntime does that ONNX does not say. A step is not at fault for it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.check.judging.evidence import Evidence, gather
from engine.runtime import FailureKind, Runtime

_REFUSE_EMPTY_INPUTS = {"Attention", "RotaryEmbedding", "LayerNormalization", "RMSNormalization"}


class Quirk(NamedTuple):
    name: str
    note: str
    without: Callable[[Evidence], Evidence | None]  # the evidence without it; None if it is absent
    limits_the_model: bool = False


def _without_empty_inputs(evidence: Evidence) -> Evidence | None:
    refused = [
        case
        for case, failure in evidence.new_failures()
        if failure.kind is FailureKind.REFUSED and failure.op_type in _REFUSE_EMPTY_INPUTS
        if case.is_empty_probe
    ]
    rows = zip(evidence.cases, evidence.old, evidence.new, strict=True)
    cases, old, new = zip(*(row for row in rows if row[0] not in refused), strict=True)
    return replace(evidence, cases=cases, old=old, new=new) if refused else None


def _on_the_reference(evidence: Evidence) -> Evidence | None:
    """The kernel computes x*s - mean*s. Where a row is flat, s is huge and few digits are left."""
    if "InstanceNormalization" not in evidence.operands.kinds or any(evidence.new_failures()):
        return None
    again = gather(evidence.before, evidence.after, evidence.cases, Runtime.REFERENCE)
    return again if again.runtime is Runtime.REFERENCE else None


def _with_unrounded_masking(evidence: Evidence) -> Evidence | None:
    """Adding a mask of -65504 leaves none of a score's digits, but the sum is never stored."""
    before = evidence.before
    makers, sums = {node.outputs[0]: node for node in before.nodes}, set()
    for softmax in (node for node in before.nodes if node.kind == "Softmax"):
        maker = makers.get(softmax.inputs[0])
        if maker and maker.kind == "Cast":
            maker = makers.get(maker.inputs[0])
        if (
            maker
            and maker.kind == "Add"
            and before.graph.fact(maker.outputs[0]).dtype == np.float16
        ):
            sums.add(maker.outputs[0])
    return (
        gather(before.storing_results(but=sums), evidence.after, evidence.cases) if sums else None
    )


QUIRKS = (
    Quirk(
        "empty inputs",
        "an empty batch or sequence, which onnxruntime's kernel for a fused op refuses",
        _without_empty_inputs,
        limits_the_model=True,
    ),
    Quirk(
        "flat rows",
        "run by onnx.reference, as onnxruntime's InstanceNormalization is inexact on flat rows",
        _on_the_reference,
    ),
    Quirk(
        "float16 masks",
        "with the old sum of scores and mask kept in float32, as onnxruntime keeps it",
        _with_unrounded_masking,
    ),
)
