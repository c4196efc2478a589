"""What `onnxstep explain` prints, as text and as JSON. docs/debugging.md lists the JSON's keys."""

import textwrap
from itertools import accumulate
from typing import Any

from engine.explain import Explainer, Finding, State, Survey, provenance
from engine.model import Node
from engine.pattern import Check
from engine.rewrite import Attempt
from engine.stepping import Step
from onnxstep.wording import explaining
from onnxstep.wording.terminal import say

_EXAMPLES = 3  # of each cause; they alone are searched for matches to apply first
_NOTES_LISTED = 8
_LIST_WIDTH = 160


def of_rule(explainer: Explainer, survey: Survey) -> None:
    say(f"{survey.rule.name}: {explaining.tally(survey)}")
    _say_pattern(survey.rule.pattern.text)
    if not survey.is_on:
        say(_switched_off(survey.rule.name))
    if not (survey.matches or survey.causes or survey.applied or survey.consumed):
        say("The model has no node of the op that this pattern ends in.")
    for cause in survey.causes:
        say(f"\n{explaining.counted(len(cause.misses), 'place', 'places')}: {cause.text}")
        first, *others = cause.misses
        say(f"  at {_named(first.node)}:")
        _say_details(explainer, first, "    ")
        for miss in others[: _EXAMPLES - 1]:
            say(f"  at {_named(miss.node)}: {miss.summary}")
            _say_advice(explainer, miss, "    ")
        if rest := others[_EXAMPLES - 1 :]:
            say(f"  also at {_listed([miss.node for miss in rest])}")
    unusual = [*survey.consumed, *(m for m in survey.matches if m.state is State.LEFT_OUT)]
    if unusual:
        say()
    for finding in unusual:
        say(f"At {finding.node.label}, {finding.summary}.")
    if nodes := [each.node for each in survey.matches if each.state is not State.LEFT_OUT]:
        say(f"\nIt matches at {_listed(nodes)}.")


def of_rule_at_node(explainer: Explainer, finding: Finding) -> None:
    verb = " does not fire" if finding.attempt.failure else ""
    say(f"{finding.rule.name}{verb} at {_named(finding.node)}: {finding.summary}")
    _say_pattern(finding.rule.pattern.text)
    _say_details(explainer, finding, "  ")
    if not finding.is_on:
        say(_switched_off(finding.rule.name))
    _say_provenance(explainer, finding.node)


def of_node(explainer: Explainer, node: Node, findings: list[Finding]) -> None:
    say(f"Rules that could apply at {_named(node)}, the nearest first:")
    for finding in findings:
        off = "" if finding.is_on or finding.state is State.SWITCHED_OFF else " (switched off)"
        say(f"  {finding.rule.name}{off}: {finding.summary}")
        _say_advice(explainer, finding, "    ")
    _say_provenance(explainer, node)
    say("Add --rule NAME to see every check of one rule.")


def _say_pattern(text: str) -> None:
    say(textwrap.indent(textwrap.dedent(text).strip(), "  | "))


def _say_details(explainer: Explainer, finding: Finding, indent: str) -> None:
    attempt = finding.attempt
    if finding.as_of is not explainer.here:
        say(f"{indent}As it was before step {finding.as_of.number + 1}:")
    for check in attempt.checks:
        say(f"{indent}{check.status:7} {check.text}")
    if attempt.failure and (source := attempt.failure.source):
        say(f"{indent}{'':7} {source.file}:{source.line}: {source.code}")
    for note in attempt.notes[:_NOTES_LISTED]:
        say(f"{indent}{'note':7} {note.text}")
    _say_advice(explainer, finding, indent)


def _say_advice(explainer: Explainer, finding: Finding, indent: str) -> None:
    if chain := explainer.enablers(finding):
        say(indent + explaining.enabler_advice(chain))
    if rival := explainer.rival(finding):
        say(indent + explaining.rival_advice(rival))


def _say_provenance(explainer: Explainer, node: Node) -> None:
    story = provenance(explainer.here.path(), node)
    if story.made_by:
        replaced = _listed(explaining.originals(story))
        say(f"{node.label}: {explaining.origin(story)} It stands for the original {replaced}.")
    if step := story.removed_by:
        say(f"{node.label} was removed by step {step.number}, {step.origin}.")


def _switched_off(name: str) -> str:
    return f"The rule is switched off. Switch it on with --rules default,{name}"


def _named(node: Node) -> str:
    return f"{node.label} ({node.kind})"


def _listed(nodes: list[Node]) -> str:
    widths = accumulate(len(node.label) + 2 for node in nodes)
    count = max(1, sum(width <= _LIST_WIDTH for width in widths))
    names = ", ".join(node.label for node in nodes[:count])
    return f"{names} and {len(nodes) - count:,} more" if len(nodes) > count else names


def json_of_rule_at_node(explainer: Explainer, finding: Finding) -> dict[str, Any]:
    story = _provenance_json(explainer, finding.node)
    return _finding_json(explainer, finding) | {"provenance": story}


def json_of_node(explainer: Explainer, node: Node, findings: list[Finding]) -> dict[str, Any]:
    rules = [_finding_json(explainer, finding) for finding in findings]
    story = _provenance_json(explainer, node)
    return {"node": node.label, "op": node.kind, "rules": rules, "provenance": story}


def json_of_rule(explainer: Explainer, survey: Survey) -> dict[str, Any]:
    def cause_json(text: str, misses: list[Finding]) -> dict[str, Any]:
        places = [_finding_json(explainer, m, advise=i < _EXAMPLES) for i, m in enumerate(misses)]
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
