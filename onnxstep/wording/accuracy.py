"""A comparison with what was asked besides: expected outputs, and a model mended to a budget."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from engine.check import Outcome
from engine.diff import Comparison, Expected
from engine.mending import Answer, Budget, Mended
from onnxstep.wording import comparison_text
from onnxstep.wording.comparing import Effects, as_json, error_text, json_number, size_text
from onnxstep.wording.explaining import counted

GUESSED = "The inputs are guessed, so this answer is worth little."


def findings_lines(
    comparison: Comparison, effects: Effects, expected: Expected | None, answer: Answer | None
) -> Iterator[str]:
    yield from comparison_text.lines(comparison, effects)
    if expected:
        yield from _expected_lines(expected)
    if answer:
        yield from _mended_lines(comparison, answer)


def findings_json(
    comparison: Comparison, effects: Effects, expected: Expected | None, answer: Answer | None
) -> dict[str, Any]:
    found = as_json(comparison, effects)
    if expected:
        found["expected"] = {
            side: each and _judged(each) for side, each in expected._asdict().items()
        }
    if answer:
        mended = answer.mended
        found["mended"] = {
            "undone": [each.step.number for each in mended.undone],
            "met": answer.is_met,
            "exclude": mended.exclude,
            "error_before": json_number(comparison.error),
            "error_after": json_number(mended.outputs.error),
            "verdict": str(mended.outputs.verdict),
            "loss": json_number(answer.loss),
            "held_out_loss": json_number(answer.held_out_loss),
        }
    return found


def _judged(outcome: Outcome) -> dict[str, Any]:
    error = json_number(outcome.error)
    return {"verdict": str(outcome.verdict), "reason": outcome.reason, "error": error}


def _expected_lines(expected: Expected) -> Iterator[str]:
    for name, each in zip("AB", expected, strict=True):
        if each:
            said = f"{each.verdict}, relative error {error_text(each.error)}"
            yield f"{name} against the expected outputs: {said}" + (
                each.reason and f" ({each.reason})"
            )
    if expected.a.differs:
        yield "A is off already, so the export lost accuracy before B was made."
    elif expected.a.verdict.is_green and expected.b and expected.b.differs:
        yield "The export is right, so it is the conversion to B that lost the accuracy."


def _mended_lines(comparison: Comparison, answer: Answer) -> Iterator[str]:
    mended = answer.mended
    errors = f"{error_text(comparison.error)} before, {error_text(mended.outputs.error)} after"
    sizes = " -> ".join(size_text(each.weight_bytes) for each in (comparison.b, mended.graph))
    yield f"Undid {counted(len(mended.undone), 'step', 'steps')}: {sizes} of weights"
    yield f"Relative error against A: {errors} ({mended.outputs.verdict})"
    if answer.search.has_budget or not answer.is_met:
        yield budget_line(answer)
    if line := exclude_line(mended):
        yield f"To have your own {'converter' if mended.is_float16 else 'quantiser'} do the same:"
        yield f"  {line}"


def budget_line(answer: Answer) -> str:
    search, budget = answer.search, answer.search.budget
    aim, got = (loss_text(budget, each) for each in (budget.most, answer.loss))
    said = f"The budget of {aim} is met, with {got}."
    if not answer.is_met:
        where = "yet" if search.is_stopped else "short of A"
        said = f"The budget of {aim} is not met {where}: the nearest model has {got}."
    if answer.held_out_loss is not None:
        sets = counted(len(search.held_out), "input set that was", "input sets that were")
        said += f" On the {sets} kept out of the search: {loss_text(budget, answer.held_out_loss)}."
    return said


def loss_text(budget: Budget, loss: float) -> str:
    return f"top1={max(1 - loss, 0):.3g}" if budget.is_top1 else f"{loss:.3g}"


def exclude_line(mended: Mended) -> str:
    """Empty if no converted node with a name was undone."""
    argument = "node_block_list" if mended.is_float16 else "nodes_to_exclude"
    return f"{argument}={json.dumps(mended.exclude)}" if mended.exclude else ""
