"""What the Compare page, `onnxstep diff` and its report say alike."""

from __future__ import annotations

import json
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from engine import Verdict
from engine.diff import Comparison, Finding, Tool

Effects = Mapping[Finding, float]  # the outputs' relative error, with one step alone


@dataclass(frozen=True)
class Kind:
    """The steps of one name."""

    name: str
    findings: list[Finding]  # the worst first

    @property
    def verdicts(self) -> Counter[Verdict]:
        return Counter(each.verdict for each in self.findings)

    @property
    def nodes_gained(self) -> int:
        return sum(each.step.nodes_gained for each in self.findings)

    @property
    def passes(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.findings for name in each.passes))


def kinds(comparison: Comparison) -> list[Kind]:
    """By their worst step, and then the most frequent first."""
    by_name = defaultdict(list)
    for finding in comparison.ranked:
        by_name[finding.name].append(finding)
    found = [Kind(name, findings) for name, findings in by_name.items()]
    exact = [k for k in found if not (k.findings[0].error or k.verdicts[Verdict.DIFFERS])]
    exact.sort(key=lambda k: (not k.verdicts[Verdict.UNCHECKED], -len(k.findings)))
    return [kind for kind in found if kind not in exact] + exact


def error_text(error: float | None) -> str:
    return "–" if error is None else f"{error:.2g}"


def place(finding: Finding) -> str:
    """Where the step is, by a name from A if it has one."""
    old = finding.change.old.nodes
    return old[-1].label if old else finding.step.origin.node.label


def places(finding: Finding) -> str:
    """Where the step is in A and, if that goes by another name there, in B."""
    ours, theirs = place(finding), finding.added[-1:]
    return f"at {ours}" + "".join(f", in B {name}" for name in theirs if name != ours)


def notes(finding: Finding) -> list[str]:
    return [each.text for each in finding.step.origin.notes]


def culprit_line(comparison: Comparison) -> str:
    if not (first := comparison.culprit):
        return ""
    step = f"step {first.step.number}, {first.name} at {place(first)}"
    blamed = " It passes where it applies, but the outputs differ from there on."
    return f"The first step at fault is {step}." + blamed * (not first.step.outcome.differs)


def cure(comparison: Comparison) -> tuple[str, str]:
    """What the passes at fault mean: words, and the code that follows them."""
    names = comparison.passes_at_fault
    if Tool(comparison.tool).has_passes:
        return (
            "To cure it, pass this to InferenceSession:",
            f"disabled_optimizers={json.dumps(names)}",
        )
    return "The first pass at fault:", ", ".join(names)


def size_text(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size:,} bytes"


def by_effect(comparison: Comparison, effects: Effects) -> list[Finding]:
    """The worst first: by effect as far as that is known, and then by their own error."""
    return sorted(comparison.ranked, key=lambda each: -effects.get(each, 0.0))


def as_json(comparison: Comparison, effects: Effects | None = None) -> dict[str, Any]:
    outputs, effects = comparison.outputs, effects or {}
    return {
        "verdict": str(comparison.verdict),
        "outputs": _outcome(outputs.verdict, outputs.reason, comparison.error),
        "differences": comparison.differences,
        "passes": comparison.passes,
        "passes_at_fault": comparison.passes_at_fault,
        "culprit": comparison.culprit and comparison.culprit.step.number,
        "ranking": [each.step.number for each in comparison.ranked],
        "steps": [_step(comparison, each, effects.get(each)) for each in comparison.findings],
    }


def _step(comparison: Comparison, finding: Finding, effect: float | None) -> dict[str, Any]:
    step = finding.step
    return {
        "number": step.number,
        "name": finding.name,
        **_outcome(step.verdict, step.outcome.reason, finding.error),
        "built_up": json_number(comparison.built_up(finding)) if comparison.is_lossy else None,
        "effect": json_number(effect),
        "removed": finding.removed,
        "added": finding.added,
        "passes": finding.passes,
        "explanation": finding.explanation,
        "notes": notes(finding),
    }


def _outcome(verdict: Verdict, reason: str, error: float | None) -> dict[str, Any]:
    return {"verdict": str(verdict), "reason": reason, "error": json_number(error)}


def json_number(error: float | None) -> float | None:
    """JSON has no infinity, so the largest float stands for it."""
    return sys.float_info.max if error is not None and not math.isfinite(error) else error
