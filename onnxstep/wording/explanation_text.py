"""Why a rule does or does not fire, as lines of text."""

import textwrap
from collections.abc import Iterator
from itertools import accumulate

from engine.explain import Explainer, Finding, State, Survey, provenance
from engine.model import Node
from onnxstep.wording import explaining

EXAMPLES = 3  # of each cause; they alone are searched for matches to apply first
_NOTES_LISTED = 8
_LIST_WIDTH = 160


def of_rule(explainer: Explainer, survey: Survey) -> Iterator[str]:
    yield f"{survey.rule.name}: {explaining.tally(survey)}"
    yield from _pattern(survey.rule.pattern.text)
    if not survey.is_on:
        yield _switched_off(survey.rule.name)
    if not (survey.matches or survey.causes or survey.applied or survey.consumed):
        yield "The model has no node of the op that this pattern ends in."
    for cause in survey.causes:
        yield f"\n{explaining.counted(len(cause.misses), 'place', 'places')}: {cause.text}"
        first, *others = cause.misses
        yield f"  at {_named(first.node)}:"
        yield from _details(explainer, first, "    ")
        for miss in others[: EXAMPLES - 1]:
            yield f"  at {_named(miss.node)}: {miss.summary}"
            yield from _advice(explainer, miss, "    ")
        if rest := others[EXAMPLES - 1 :]:
            yield f"  also at {_listed([miss.node for miss in rest])}"
    unusual = [*survey.consumed, *(m for m in survey.matches if m.state is State.LEFT_OUT)]
    if unusual:
        yield ""
    for finding in unusual:
        yield f"At {finding.node.label}, {finding.summary}."
    if nodes := [each.node for each in survey.matches if each.state is not State.LEFT_OUT]:
        yield f"\nIt matches at {_listed(nodes)}."


def of_rule_at_node(explainer: Explainer, finding: Finding) -> Iterator[str]:
    verb = " does not fire" if finding.attempt.failure else ""
    yield f"{finding.rule.name}{verb} at {_named(finding.node)}: {finding.summary}"
    yield from _pattern(finding.rule.pattern.text)
    yield from _details(explainer, finding, "  ")
    if not finding.is_on:
        yield _switched_off(finding.rule.name)
    yield from _provenance(explainer, finding.node)


def of_node(explainer: Explainer, node: Node, findings: list[Finding]) -> Iterator[str]:
    yield f"Rules that could apply at {_named(node)}, the nearest first:"
    for finding in findings:
        off = "" if finding.is_on or finding.state is State.SWITCHED_OFF else " (switched off)"
        yield f"  {finding.rule.name}{off}: {finding.summary}"
        yield from _advice(explainer, finding, "    ")
    yield from _provenance(explainer, node)
    yield "Add --rule NAME to see every check of one rule."


def _pattern(text: str) -> Iterator[str]:
    yield textwrap.indent(textwrap.dedent(text).strip(), "  | ")


def _details(explainer: Explainer, finding: Finding, indent: str) -> Iterator[str]:
    attempt = finding.attempt
    if finding.as_of is not explainer.here:
        yield f"{indent}As it was before step {finding.as_of.number + 1}:"
    for check in attempt.checks:
        yield f"{indent}{check.status:7} {check.text}"
    if attempt.failure and (source := attempt.failure.source):
        yield f"{indent}{'':7} {source.file}:{source.line}: {source.code}"
    for note in attempt.notes[:_NOTES_LISTED]:
        yield f"{indent}{'note':7} {note.text}"
    yield from _advice(explainer, finding, indent)


def _advice(explainer: Explainer, finding: Finding, indent: str) -> Iterator[str]:
    if chain := explainer.enablers(finding):
        yield indent + explaining.enabler_advice(chain)
    if rival := explainer.rival(finding):
        yield indent + explaining.rival_advice(rival)


def _provenance(explainer: Explainer, node: Node) -> Iterator[str]:
    story = provenance(explainer.here.path(), node)
    if story.made_by:
        replaced = _listed(explaining.originals(story))
        yield f"{node.label}: {explaining.origin(story)} It stands for the original {replaced}."
    if step := story.removed_by:
        yield f"{node.label} was removed by step {step.number}, {step.origin}."


def _switched_off(name: str) -> str:
    return f"The rule is switched off. Switch it on with --rules default,{name}"


def _named(node: Node) -> str:
    return f"{node.label} ({node.kind})"


def _listed(nodes: list[Node]) -> str:
    widths = accumulate(len(node.label) + 2 for node in nodes)
    count = max(1, sum(width <= _LIST_WIDTH for width in widths))
    names = ", ".join(node.label for node in nodes[:count])
    return f"{names} and {len(nodes) - count:,} more" if len(nodes) > count else names
