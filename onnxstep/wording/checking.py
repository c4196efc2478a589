"""What the editor and `onnxstep check` do and say alike."""

from engine import BadInput, Rule
from engine.counterexample import INSTANCES, Counterexample, Findings, numbers, search
from onnxstep.catalogue.examples import example, near_miss
from rules.catalogue import RULES


def check_rule(rule: Rule, instances: int | None = None) -> Findings:
    """For a rule of the catalogue, its example and its near miss are varied as well."""
    try:
        examples = (
            [example(rule.name), near_miss(rule.name)] if rule is RULES.get(rule.name) else []
        )
    except BadInput:
        examples = []
    return search(rule, [each.load() for each in examples], instances or INSTANCES)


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
