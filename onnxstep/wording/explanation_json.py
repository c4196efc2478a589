"""Why a rule does or does not fire, as JSON data. docs/debugging.md lists the keys."""

from typing import Any

from engine.explain import Explainer, Finding, Survey, provenance
from engine.model import Node
from engine.pattern import Check
from engine.rewrite import Attempt
from engine.stepping import Step
from onnxstep.wording import explaining
from onnxstep.wording.explanation_text import EXAMPLES


def of_rule_at_node(explainer: Explainer, finding: Finding) -> dict[str, Any]:
    story = _provenance_json(explainer, finding.node)
    return _finding_json(explainer, finding) | {"provenance": story}


def of_node(explainer: Explainer, node: Node, findings: list[Finding]) -> dict[str, Any]:
    rules = [_finding_json(explainer, finding) for finding in findings]
    story = _provenance_json(explainer, node)
    return {"node": node.label, "op": node.kind, "rules": rules, "provenance": story}


def of_rule(explainer: Explainer, survey: Survey) -> dict[str, Any]:
    def cause_json(text: str, misses: list[Finding]) -> dict[str, Any]:
        places = [_finding_json(explainer, m, advise=i < EXAMPLES) for i, m in enumerate(misses)]
        return {"cause": text, "count": len(misses), "places": places}

    return {
        "rule": survey.rule.name,
        "switched_on": survey.is_on,
        "near_misses": [cause_json(cause.text, cause.misses) for cause in survey.causes],
        "matches": [{"node": each.node.label, "state": each.state} for each in survey.matches],
        "applied": list(map(_step_json, survey.applied)),
        "consumed": [_finding_json(explainer, each) for each in survey.consumed],
    }


def _finding_json(explainer: Explainer, finding: Finding, advise: bool = True) -> dict[str, Any]:
    answer = {
        "rule": finding.rule.name,
        "node": finding.node.label,
        "state": finding.state,
        "switched_on": finding.is_on,
        "reason": finding.summary,
        "checks": list(map(_check_json, finding.attempt.checks)),
        "notes": [note.text for note in finding.attempt.notes],
        "step": _step_json(finding.step),
    }
    if advise:
        rival = explainer.rival(finding)
        answer["apply_first"] = list(map(_match_json, explainer.enablers(finding)))
        answer["rival"] = rival and _match_json(rival)
    return answer


def _check_json(check: Check) -> dict[str, Any]:
    source = check.source
    place = source and {"file": source.file, "line": source.line, "code": source.code}
    return {"status": check.status, "text": check.text, "source": place}


def _match_json(match: Attempt) -> dict[str, Any]:
    return {"rule": match.rule.name, "node": match.node.label}


def _step_json(step: Step | None) -> dict[str, Any] | None:
    if not (step and step.parent):
        return None
    return {
        "id": step.id,
        "number": step.number,
        "rule": step.origin.name,
        "node": step.origin.node.label,
    }


def _provenance_json(explainer: Explainer, node: Node) -> dict[str, Any]:
    story = provenance(explainer.here.path(), node)
    return {
        "made_by": _step_json(story.made_by),
        "originals": [each.label for each in explaining.originals(story)],
        "removed_by": _step_json(story.removed_by),
    }
