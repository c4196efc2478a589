"""What an agreement does not show. Two empty tensors are equal, and so are two that are all NaN."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from engine.check.compare import Outcome, Verdict, unchecked
from engine.model import Graph


def unless_blank(outcome: Outcome, graph: Graph) -> Outcome:
    """`unchecked` if no number was compared. If only some values are blank, it names one."""
    if not _is_green(outcome):
        return outcome
    filled = {each.value for each in outcome.differences if not each.is_blank}
    blank = [each for each in outcome.differences if each.value not in filled]
    for each in blank:
        fact = graph.fact(each.value)
        always_empty = any(isinstance(size, int) and size == 0 for size in fact.shape or ())
        if each.size or (fact.dtype is not None and not fact.container and not always_empty):
            gap = f'"{each.value}" is {"NaN" if each.size else "empty"} on every input set'
            return not_covering(outcome, gap) if filled else unchecked(gap)
    return outcome


def beside_steps(outputs: Outcome, steps: Iterable[Outcome]) -> Outcome:
    """The verdict on a model's outputs, with the steps for which it cannot vouch."""
    if not _is_green(outputs):
        return outputs
    doubtful = [each for each in steps if not _is_green(each)]
    for verdict, count in Counter(each.verdict for each in doubtful).items():
        steps_are = f"{count} steps are" if count > 1 else "1 step is"
        if verdict is Verdict.DIFFERS:
            outputs = not_covering(outputs, f"{steps_are} wrong on other values")
        else:
            reasons = Counter(each.reason for each in doubtful if each.verdict is verdict)
            most = reasons.most_common(1)[0][0]
            outputs = not_covering(
                outputs, f"{steps_are} unchecked: {most}" + ", …" * (len(reasons) > 1)
            )
    return outputs


def _is_green(outcome: Outcome) -> bool:
    return outcome.verdict in (Verdict.IDENTICAL, Verdict.ROUNDING)


def not_covering(outcome: Outcome, gap: str) -> Outcome:
    if not _is_green(outcome):
        return outcome
    said = gap if outcome.uncovered else f"not covered: {gap}"
    reason = "; ".join(filter(None, (outcome.reason, said)))
    return replace(outcome, reason=reason, uncovered=(*outcome.uncovered, gap))
