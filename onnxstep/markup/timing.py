"""Measured time for the overview: before and after, by module and by op, and the trials."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from engine.costs import Measurement
from engine.overview import Path, Placement
from engine.stepping import Trial
from onnxstep.markup.elements import Html, tag
from onnxstep.wording.timing import change, conditions, duration, trial_result

_MOST_ROWS = 8
_LARGEST_MODULE = 0.3  # of the time; a larger one is shown as its parts


def times(measured: Measurement, placement: Placement, link: Callable[[Path, str], str]) -> Html:
    first, profiles = measured.timings[0], (measured.before, measured.after)
    lines = (
        tag(
            "p",
            f"{each.phase.capitalize()} {duration(each.before_ms)} → {duration(each.after_ms)}, ",
            tag("b", change(each)),
            kind="time",
        )
        for each in measured.timings
    )
    totals = first.before_ms, first.after_ms
    home = _homes(measured, placement)
    by_module: list[dict[str, float]] = [defaultdict(float), defaultdict(float)]
    for shares, profile in zip(by_module, profiles, strict=True):
        for id, part in profile.of_node.items():
            path = home.get(id, ())
            shares[link(path, "/".join(path[-3:])) if path else "in no module"] += part
    phase = first.phase and f", in {first.phase}"
    columns = [_bars(f"By op{phase}", [each.of_op for each in profiles], totals)]
    if measured.before.of_node and any(home.values()):
        columns.insert(0, _bars(f"By module{phase}", by_module, totals))
    said = tag("p", conditions(measured.timings), kind="said faint")
    return tag("div", *lines, said, tag("div", *columns, kind="columns times"))


def trials(tried: Sequence[Trial], link: Callable[[Trial], str]) -> Html:
    """`link` gives the attributes of an <a> that leads to the trial's branch."""
    rows = (
        Html(
            f'<a class="row" {link(each)}>'
            f"{tag('span', tag('b', each.choice), tag('small', trial_result(each)))}"
            f"{tag('span', 'kept' if each.is_kept else 'not kept')}</a>"
        )
        for each in tried
    )
    return tag("section", tag("h3", "Tried, each against the fastest before it"), *rows)


def _homes(measured: Measurement, placement: Placement) -> dict[int, Path]:
    """For each node, the module under which its time is listed."""
    shares = measured.before.of_node
    paths = {id: placement.of_node.get(id, ()) for id in {*shares, *measured.after.of_node}}
    totals: dict[Path, float] = defaultdict(float)
    for id, part in shares.items():
        for length in range(len(paths[id]) + 1):
            totals[paths[id][:length]] += part

    def listed(path: Path) -> Path:
        outer = (path[:length] for length in range(1, len(path)))
        return next((each for each in outer if totals[each] <= _LARGEST_MODULE), path)

    return {id: listed(path) for id, path in paths.items()}


def _bars(title: str, shares: Sequence[Mapping[str, float]], totals: Sequence[float]) -> Html:
    ms = {
        name: [each.get(name, 0) * total for each, total in zip(shares, totals, strict=True)]
        for name in {**shares[0], **shares[1]}
    }
    ranked = sorted(ms.items(), key=lambda item: -max(item[1]))
    if rest := [both for _, both in ranked[_MOST_ROWS:]]:
        ranked[_MOST_ROWS:] = [(f"{len(rest)} more", [*map(sum, zip(*rest, strict=True))])]
    most = max((max(both) for _, both in ranked), default=1)
    rows = (
        Html(
            f"<div>{tag('span', name)}<span class=bars>"
            f'<i style="width:{before / most:.1%}"></i><i style="width:{after / most:.1%}"></i>'
            f"</span><span>{duration(before)} → {duration(after)}</span></div>"
        )
        for name, (before, after) in ranked
    )
    return tag("div", tag("h4", title), tag("div", *rows, kind="ops"))
