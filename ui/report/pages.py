"""The HTML of a report's summary, index and steps."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable

from engine import Stepper, Verdict
from engine.check.compare import Difference, Outcome
from engine.draw import Picture
from engine.pattern.attempt import Attempt
from ui.markup import VERDICT_SIGNS, Html, badge, code, count, escape, table_of, tag
from ui.report.contents import Entry

_MOST_CHECKS = 40
_MOST_DIFFERENCES = 12
_COLUMNS = ("value", "inputs", "max |d|", "relative", "verdict")


def index(entries: list[Entry]) -> Html:
    """A link to each step's page. Page 0 is the summary."""
    links = (
        _link(
            page,
            tag("span", "out" if each.left_out else each.step.number, kind="number"),
            tag("span", each.attempt.rule.name, kind="rule"),
            tag("span", VERDICT_SIGNS[each.step.verdict], kind=f"mark {each.step.verdict}"),
        )
        for page, each in enumerate(entries, 1)
    )
    return Html("\n".join(links))


def summary(stepper: Stepper, entries: list[Entry]) -> Html:
    """Call this with the stepper at the last step."""
    first, last = stepper.steps[0], stepper.current
    taken = [each for each in entries if not each.left_out]
    nodes = f"{first.node_count:,} → {count(last.node_count, 'node')}"
    parts = [tag("h2", f"{nodes} in {count(len(taken), 'step')}")]
    if taken:
        parts += [tag("p", *_tally(taken)), _by_rule(entries)]
    if left_out := [(page, each) for page, each in enumerate(entries, 1) if each.left_out]:
        items = (
            tag("li", _link(page, each.attempt), f": {each.step.outcome.reason}")
            for page, each in left_out
        )
        parts += [tag("h3", "Left out, because they differ"), tag("ul", *items)]
    parts.append(_outcome("The model's outputs, against the original's", stepper.check_outputs()))
    if stepper.checker and stepper.checker.has_started:
        baseline = stepper.checker.baseline
        parts += [tag("p", each) for each in (baseline.problem, *baseline.warnings) if each]
    return tag("div", *parts)


def step(entry: Entry, picture: Picture) -> Html:
    step, attempt = entry.step, entry.attempt
    assert step.parent
    title = "Left out" if entry.left_out else f"Step {step.number:,}"
    nodes = f"{step.parent.node_count:,} → {count(step.node_count, 'node')}"
    headline = tag(
        "h2",
        f"{title}: {attempt.rule.name} ",
        tag("span", f"at {attempt.node.label}", kind="place"),
        badge(step.verdict),
        tag("span", nodes, kind="nodes"),
    )
    diffs = [_outcome("Rewritten values", step.outcome)]
    if step.outputs:
        diffs.append(_outcome("Model outputs", step.outputs))
    details = tag("div", _reasons(attempt), tag("section", *diffs), kind="details")
    return tag("template", headline, *map(Html, picture.panes), details, kind="step")


def _link(page: int, *content: object) -> Html:
    return Html(f'<a href="#{page}">{"".join(map(escape, content))}</a>')


def _tally(entries: Iterable[Entry]) -> list[object]:
    counts = Counter(each.step.verdict for each in entries)
    return [tag("span", f"{n:,} ", badge(verdict), kind="tally") for verdict, n in counts.items()]


def _by_rule(entries: list[Entry]) -> Html:
    groups: dict[str, list[Entry]] = defaultdict(list)
    first_page: dict[str, int] = {}
    for page, each in enumerate(entries, 1):
        if not each.left_out:
            groups[each.attempt.rule.name].append(each)
            first_page.setdefault(each.attempt.rule.name, page)
    rows = []
    for name, group in sorted(groups.items(), key=lambda item: -len(item[1])):
        steps = [each.step for each in group]
        change = sum(step.node_count - step.parent.node_count for step in steps if step.parent)
        link = _link(first_page[name], name)
        rows.append((link, f"{len(group):,}", f"{change:+,}", tag("span", *_tally(group))))
    return table_of(rows, ("rule", "steps", "nodes", "verdicts"))


def _reasons(attempt: Attempt) -> Html:
    lines = list(dict.fromkeys(check.text for check in attempt.checks))
    items = [tag("li", line) for line in lines[:_MOST_CHECKS]]
    if len(lines) > _MOST_CHECKS:
        items.append(tag("li", f"and {len(lines) - _MOST_CHECKS:,} more"))
    items += [tag("li", note.text, kind="aside") for note in attempt.notes[:_MOST_CHECKS]]
    return tag(
        "section",
        tag("h3", "Why it fired"),
        tag("p", attempt.rule.reason),
        tag("pre", textwrap.dedent(attempt.rule.pattern.text).strip()),
        tag("ul", *items, kind="checks"),
    )


def _outcome(title: str, outcome: Outcome) -> Html:
    parts = [tag("h3", f"{title} ", badge(outcome.verdict))]
    if outcome.reason:
        parts.append(tag("p", outcome.reason))
    changed = [each for each in outcome.differences if each.verdict is not Verdict.IDENTICAL]
    changed.sort(key=lambda each: (each.verdict is Verdict.DIFFERS, each.max_rel), reverse=True)
    if changed:
        parts += _worst(outcome.worst if outcome.worst in changed else changed[0])
    if len(changed) > 1:
        table = table_of(map(_row, changed[:_MOST_DIFFERENCES]), _COLUMNS)
        parts.append(tag("details", tag("summary", "By value and input set"), table))
    if equal := [each for each in outcome.differences if each.verdict is Verdict.IDENTICAL]:
        sets = "; ".join(dict.fromkeys(each.inputs for each in equal))
        elements = count(sum(each.size for each in equal), "element")
        parts.append(tag("p", f"max |d| 0 on {elements}: {sets}.", kind="faint"))
    return tag("div", *parts, kind="outcome")


def _worst(found: Difference) -> list[Html]:
    if found.problem:
        return []  # the outcome's reason says it
    tolerance = f"{found.absolute_tolerance:.2g} + {found.relative_tolerance:.2g} × |before|"
    facts = [
        ("max |d|", f"{found.max_abs:.2g} absolute, {found.max_rel:.2g} relative"),
        ("tolerance", tolerance),
        ("worst element", code(f"{found.value}{list(found.worst_index)}")),
        ("before, after", f"{found.worst_before!s} → {found.worst_after!s}"),
        ("inputs", found.inputs),
    ]
    return [table_of(facts), _histogram(found)]


def _row(found: Difference) -> tuple[object, ...]:
    errors = f"{found.max_abs:.2g}", f"{found.max_rel:.2g}"
    return code(found.value), found.inputs, *errors, found.problem or found.verdict


def _histogram(found: Difference) -> Html:
    """How many elements of the worst value have an error of each power of ten."""
    most = max((number for _, number in found.histogram), default=0)
    bars = (
        tag(
            "div",
            f"{number:,}",
            Html(f'<i style="height:{1 + 36 * number // most}px"></i>'),
            "0" if power is None else "∞" if power >= 40 else f"1e{power}",
        )
        for power, number in found.histogram
    )
    return tag("div", *[tag("p", "elements by |d|")] * bool(most), *bars, kind="histogram")
