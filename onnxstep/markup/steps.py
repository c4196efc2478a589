"""Why a rule fired and what its step changed, as HTML for the page and for the report.

markup.css has the styles.
"""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from engine import Verdict
from engine.check import Difference, Outcome
from engine.overview import kind_of
from engine.pattern import Check
from engine.stepping import Step
from onnxstep.markup.elements import Html, badge, code, count, escape, table_of, tag

_MOST_CHECKS = 60
_MOST_BARS = 9


def reasons(step: Step) -> Html:
    """The rule's reason, beside a sentence for each condition. Its code is one click away."""
    origin = step.origin
    pattern = textwrap.dedent(origin.pattern).strip().replace("; ", "\n")
    why = [
        tag("p", origin.reason, kind="reason"),
        tag("p", kind_of(step).change, kind="said faint"),
    ]
    if pattern:
        why.append(_folded("The pattern, as code", tag("pre", pattern)))
    checks = list({check.text: check for check in origin.checks}.values())
    main = [_condition(step, check) for check in checks if not check.routine]
    if len(main) > _MOST_CHECKS:
        main[_MOST_CHECKS:] = [tag("li", f"and {len(main) - _MOST_CHECKS:,} more")]
    main += [tag("li", note.text, kind="aside") for note in origin.notes[:_MOST_CHECKS]]
    listed = [tag("ul", *main, kind="checks")]
    if routine := [_condition(step, check) for check in checks if check.routine]:
        inner = tag("ul", *routine[:_MOST_CHECKS], kind="checks")
        listed.append(_folded(count(len(routine), "routine check"), inner))
    return tag("div", tag("div", *why), tag("div", *listed), kind="fired")


def _condition(step: Step, check: Check) -> Html:
    """Pointing at it lights up its node. A constant is drawn inside the node that reads it."""
    node = check.node or step.origin.node
    readers = (each for each in step.patch.matched if node.outputs[0] in each.inputs)
    shown = next(readers, node) if node.tensor else node
    source = check.source and check.source.code
    has_code = source and not check.text.startswith(source.replace("'", '"'))
    words = _folded(check.text, code(source), kind="") if has_code else escape(check.text)
    return Html(f'<li class="{check.status}" data-points-at="{shown.id}">{words}</li>')


def _folded(summary: str, content: Html, kind: str = "fold faint") -> Html:
    return tag("details", tag("summary", summary), content, kind=kind)


def outcome(title: str, found: Outcome) -> Html:
    """A verdict, with the numbers of the value that moved most."""
    worst = found.worst
    measured = worst and worst.verdict is not Verdict.IDENTICAL and not worst.problem
    parts = [tag("p", tag("b", title), " ", badge(found.verdict), kind="said")]
    if found.reason and found.reason != str(worst if measured else None):
        parts.append(tag("p", found.reason, kind="said"))
    if worst and measured:
        parts.append(table_of(_numbers(worst)))
    elif worst and not worst.problem:
        parts.append(table_of(_coverage(found)))
    return tag("div", *parts, kind="outcome")


def _numbers(worst: Difference) -> list[tuple[str, object]]:
    tolerance = f"{worst.absolute_tolerance:.2g} + {worst.relative_tolerance:.2g} × |before|"
    return [
        ("max error", f"{worst.max_abs:.2g} absolute, {worst.max_rel:.2g} relative"),
        ("tolerance", tolerance if worst.relative_tolerance else "none for this type"),
        ("worst element", code(f"{worst.value}{list(worst.worst_index)}")),
        ("before, after", f"{worst.worst_before!s} → {worst.worst_after!s}"),
        ("inputs", worst.inputs),
        ("errors by size", _histogram(worst.histogram)),
    ]


def _coverage(found: Outcome) -> list[tuple[str, object]]:
    elements = sum(each.size for each in found.differences)
    sets = dict.fromkeys(each.inputs for each in found.differences)
    return [
        ("max error", "0 absolute, 0 relative"),
        ("compared", f"{count(elements, 'element')}, all equal"),
        ("inputs", tag("span", "\n".join(sets), kind="said")),
    ]


def _histogram(bars: Sequence[tuple[int | None, int]]) -> Html:
    counts = dict(bars)
    powers = [power for power in counts if power is not None]
    if powers and max(powers) - min(powers) < _MOST_BARS:
        powers = list(range(min(powers), max(powers) + 1))  # with the empty ones between
    most = max(counts.values(), default=0) or 1
    drawn = "".join(
        f'<div class="bar" title="{counts.get(power, 0):,} elements">'
        f'<i style="height:{counts.get(power, 0) / most:.1%}"></i>'
        f"<span>{0 if power is None else f'1e{power}'}</span></div>"
        for power in (None, *powers)
    )
    return Html(f'<div class="histogram" role="img" aria-label="Histogram of errors">{drawn}</div>')
