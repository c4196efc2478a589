"""A comparison as lines for the terminal."""

from __future__ import annotations

import math
from collections.abc import Iterator

from engine import Verdict
from engine.diff import Comparison, Finding, Tool
from onnxstep.wording.comparing import (
    Effects,
    by_effect,
    culprit_line,
    cure,
    error_text,
    kinds,
    notes,
    place,
    size_text,
)
from onnxstep.wording.explaining import counted

_MOST_LISTED = 10
_MOST_KINDS = 25
_PLOT_WIDTH = 60
_BARS = " ▁▂▃▄▅▆▇█"


def lines(comparison: Comparison, effects: Effects | None = None) -> Iterator[str]:
    if comparison.differences:
        yield from ("Outside the graph:", *(f"  {each}" for each in comparison.differences), "")
    if comparison.findings:
        yield from (*_kinds(comparison), "")
    if comparison.passes:
        yield f"Passes that changed the model: {', '.join(comparison.passes)}"
    if comparison.is_lossy:
        yield from (*_ranking(comparison, effects or {}), *_plot(comparison), "")
    for finding in comparison.differing[:_MOST_LISTED]:
        yield from _fault(finding)
    if (more := len(comparison.differing) - _MOST_LISTED) > 0:
        yield f"And {more:,} more differ. --json lists them all."
    if unchecked := comparison.unchecked:
        first, many = unchecked[0], counted(len(unchecked), "step is", "steps are")
        yield f"{many} unchecked. Step {first.step.number}, {first.name} at {place(first)}:"
        yield f"  {first.step.outcome.reason}"
    if comparison.pairing:
        steps = counted(len(comparison.findings), "step", "steps")
        nodes = f"{comparison.a.node_count:,} -> {comparison.b.node_count:,} nodes"
        sizes = (size_text(each.weight_bytes) for each in (comparison.a, comparison.b))
        yield f"Weights: {' -> '.join(sizes)}"
        yield f"{nodes} in {steps}; {counted(len(comparison.differing), 'differs', 'differ')}"
    outputs = comparison.outputs
    yield f"Outputs: {outputs.verdict}" + (outputs.reason and f" ({outputs.reason})")
    yield from filter(None, [culprit_line(comparison)])
    if comparison.passes_at_fault:
        yield "\n  ".join(cure(comparison))
    elif Tool(comparison.tool).has_passes and comparison.verdict is Verdict.DIFFERS:
        yield "Switching passes off does not cure it."


def _kinds(comparison: Comparison) -> Iterator[str]:
    found = kinds(comparison)
    width = max(len(each.name) for each in found[:_MOST_KINDS])
    yield f"{'change':{width}}  steps  nodes  verdicts"
    for kind in found[:_MOST_KINDS]:
        verdicts = ", ".join(f"{count} {word}" for word, count in kind.verdicts.items())
        passes = f"  [{', '.join(kind.passes)}]" if kind.passes else ""
        counts = f"{len(kind.findings):5}  {kind.nodes_gained:+5}"
        yield f"{kind.name:{width}}  {counts}  {verdicts}{passes}"
    if len(found) > _MOST_KINDS:
        yield f"and {len(found) - _MOST_KINDS} more kind{'s' * (len(found) > _MOST_KINDS + 1)}"


def _fault(finding: Finding) -> Iterator[str]:
    error = "" if finding.error is None else f", relative error {error_text(finding.error)}"
    yield f"Step {finding.step.number} differs{error}: {finding.name} at {place(finding)}"
    yield from (f"  {text}" for text in (finding.step.outcome.reason, *notes(finding)))


def _ranking(comparison: Comparison, effects: Effects) -> Iterator[str]:
    yield " step  own error  built up" + "    effect" * bool(effects)
    for each in by_effect(comparison, effects)[:_MOST_LISTED]:
        errors = f"{error_text(each.error):>9}  {error_text(comparison.built_up(each)):>8}"
        errors += f"  {error_text(effects.get(each)):>8}" * bool(effects)
        yield f"{each.step.number:5}  {errors}  {each.name} at {place(each)}"
        if each.causes and each.verdict is not Verdict.DIFFERS:
            yield f"{'':28}{each.causes[0]}"


def _plot(comparison: Comparison) -> Iterator[str]:
    findings = comparison.findings
    rows = {
        "own": [each.error for each in findings],
        "built up": list(map(comparison.built_up, findings)),
    }
    sizes = [each for row in rows.values() for each in row if each and math.isfinite(each)]
    if len(findings) < 3 or not sizes:
        return
    high = max(sizes) * (1 + any(math.inf in row for row in rows.values()))
    low = max(min(sizes), high / 1e4) / 2

    def bar(errors: list[float | None]) -> str:
        error = min(max(max(each or 0 for each in errors), low), high)
        return _BARS[math.ceil(math.log(error / low) / math.log(high / low) * (len(_BARS) - 1))]

    yield f"\nError from the first step to the last, on a log scale up to {high:.2g}:"
    width = -(-len(findings) // _PLOT_WIDTH)
    for label, row in rows.items():
        yield f"  {label:9}" + "".join(bar(row[i : i + width]) for i in range(0, len(row), width))
