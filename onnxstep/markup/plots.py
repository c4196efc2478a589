"""Small plots of a run, as HTML and SVG. Every part of them links to a step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from engine.stepping import Step
from onnxstep.markup.elements import Html, count, escape, percent, rounded, tag

Link = Callable[[Step], str]  # the attributes of an <a> that leads to this step

_STRETCHES = 60  # a long run is cut into so many
_MOST_OPS = 10


def over_steps(
    title: str, steps: Sequence[Step], amount: Callable[[Step], int], link: Link
) -> Html:
    """`steps` start at the original model. The plot's floor is 0."""
    last = len(steps) - 1
    shown = [
        steps[i] for i in sorted({round(k * last / _STRETCHES) for k in range(_STRETCHES + 1)})
    ]
    values = [amount(step) for step in shown]
    top = max(*values, 1)
    points = [
        (100 * s.number / last, 100 - 96 * v / top) for s, v in zip(shown, values, strict=True)
    ]
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    stretches = "".join(
        f'<a {link(step)} tabindex="-1"><title>step {step.number:,}: {rounded(value)}</title>'
        f'<rect x="{left:.1f}" width="{right - left:.1f}" height="100"/></a>'
        for step, value, ((left, _), (right, _)) in zip(
            shown[1:], values[1:], pairwise(points), strict=True
        )
    )
    plot = Html(
        f'<svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-label="{title} by step">'
        f'<polygon points="0,100 {line} 100,100"/><polyline points="{line}"/>{stretches}</svg>'
    )
    change = f" {rounded(values[0])} → {rounded(values[-1])} "
    caption = tag(
        "figcaption", tag("b", title), change, tag("span", percent(values[0], values[-1]))
    )
    axis = tag("div", tag("span", "step 0"), tag("span", f"{last:,}"), kind="axis")
    return tag("figure", caption, plot, axis, kind="plot")


def op_counts(steps: Sequence[Step], link: Link) -> Html:
    """The ops whose number changed most, each linked to the first step that changes it."""
    before = Counter(node.kind for node in steps[0].original.nodes.values() if not node.tensor)
    after = before.copy()
    first: dict[str, Step] = {}
    for step in steps[1:]:
        change = Counter(node.kind for node in step.patch.added if not node.tensor)
        change.subtract(node.kind for node in step.patch.removed if not node.tensor)
        after.update(change)
        for kind in (kind for kind, number in change.items() if number):
            first.setdefault(kind, step)
    changed = [kind for kind in first if before[kind] != after[kind]]
    changed.sort(key=lambda kind: -abs(after[kind] - before[kind]))
    most = max((max(before[kind], after[kind]) for kind in changed), default=1)
    rows = [
        Html(
            f"<a {link(first[kind])}>{tag('span', kind)}<span class=bars>"
            f'<i style="width:{before[kind] / most:.1%}"></i>'
            f'<i style="width:{after[kind] / most:.1%}"></i></span>'
            f"<span>{before[kind]:,} → {after[kind]:,}</span></a>"
        )
        for kind in changed[:_MOST_OPS]
    ]
    rest = len(changed) - _MOST_OPS
    more = f"and {count(rest, 'more kind')} of op" if rest > 0 else ""
    remark = more if rows else "No count has changed."
    return tag("div", tag("div", *rows, kind="ops"), tag("p", escape(remark), kind="said faint"))
