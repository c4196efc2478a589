"""A whole run at a glance: what happened, where, and what is left. overview.css has the styles."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from engine.check import Outcome
from engine.costs import Ledger, Measurement
from engine.overview import Group, Leftover, Modules, Path, Placement, groups, named_modules
from engine.stepping import Remainder, Step, Trial
from onnxstep.markup import plots, timing
from onnxstep.markup.costs import assumptions
from onnxstep.markup.elements import VERDICT_SIGNS, Html, badge, code, count, escape, tag
from onnxstep.markup.plots import Link
from onnxstep.wording.leftovers import remedy_flag, time_at_stake
from onnxstep.wording.timing import share

_FIRST_GROUPS, _FIRST_LEFTOVERS = 8, 5  # the rest are folded
_MOST_ROWS = 300


@dataclass(frozen=True)
class Overview:
    last: Step
    left_out: Sequence[Step]  # steps that differ, on other branches
    left: Sequence[Leftover]
    modules: Modules
    ledger: Ledger | None  # without one, only the nodes are plotted
    outputs: Outcome | None = None
    module_link: Callable[[Path, str], str] = lambda _, name: name  # makes a name lead to it
    measured: Measurement | None = None  # `last` against the original
    trials: Sequence[Trial] = ()
    trial_link: Callable[[Trial], str] = lambda _: ""
    forbidden: Sequence[Remainder] = ()


def _as_a_flag(_: int, leftover: Leftover) -> Html:
    return tag("span", remedy_flag(leftover), kind="faint")


def overview(
    run: Overview, link: Link, actions: Callable[[int, Leftover], Html] = _as_a_flag
) -> Html:
    """`actions` gives what can be done about the leftover of that index."""
    steps, placement = run.last.path(), run.modules.along(run.last)
    rows = [_leftover(run, each, placement, actions(i, each)) for i, each in enumerate(run.left)]
    rows[:0] = [_forbidden(run, each, placement) for each in run.forbidden]
    time = _time(run, placement)
    left = _section("What is left", _rows(rows, _FIRST_LEFTOVERS, "No rule comes close to firing."))
    if run.last.parent is None and not run.left_out:
        return tag(
            "div",
            tag("h2", f"{count(run.last.node_count, 'node')}, and no step taken"),
            time,
            left,
            kind="overview",
        )
    rows = [_group(run, each, placement, link, "left out ") for each in groups(run.left_out)]
    rows += [_group(run, each, placement, link) for each in groups(steps[1:])]
    happened = _section("What happened", _rows(rows, _FIRST_GROUPS))
    ops = _section("Ops before and after", plots.op_counts(steps, link))
    columns = tag("div", tag("div", happened, ops), left, kind="columns")
    return tag(
        "div", _headline(run, steps), time, _plots(run, steps, link), columns, kind="overview"
    )


def _headline(run: Overview, steps: Sequence[Step]) -> Html:
    nodes = f"{steps[0].node_count:,} → {count(run.last.node_count, 'node')}"
    verdicts = Counter(step.verdict for step in steps[1:])
    tally = [
        tag("span", f"{n:,} ", badge(verdict), kind="tally") for verdict, n in verdicts.items()
    ]
    if run.outputs:
        tally.append(tag("span", "Model outputs ", badge(run.outputs.verdict), kind="tally"))
    return tag("header", tag("h2", f"{nodes} in {count(run.last.number, 'step')}"), *tally)


def _time(run: Overview, placement: Placement) -> Html:
    measured = run.measured and timing.times(run.measured, placement, run.module_link)
    tried = timing.trials(run.trials, run.trial_link) if run.trials else ""
    return Html((_section("Time", measured) if measured else "") + tried)


def _plots(run: Overview, steps: Sequence[Step], link: Link) -> Html:
    amounts: dict[str, Callable[[Step], int]] = {"Nodes": lambda step: step.node_count}
    if ledger := run.ledger:
        amounts["Bytes moved"] = lambda step: ledger.cost(step).bytes_moved
        amounts["FLOPs"] = lambda step: ledger.cost(step).flops
    drawn = (plots.over_steps(title, steps, amount, link) for title, amount in amounts.items())
    if run.last.parent is None:
        return Html("")
    notes = assumptions(run.ledger, run.last) if run.ledger else ""
    return tag("div", tag("div", *drawn, kind="plots"), tag("p", notes, kind="said faint"))


def _group(run: Overview, group: Group, placement: Placement, link: Link, fate: str = "") -> Html:
    homes = (placement.of_node.get(step.origin.node.id, ()) for step in group.steps)
    place = _place(run, homes, group.steps[0].origin.node.label, len(group.steps))
    times = "once" if len(group.steps) == 1 else f"{len(group.steps):,} times"
    sign = tag("span", VERDICT_SIGNS[group.verdict], kind=f"mark {group.verdict}")
    is_trouble = group.verdict in ("differs", "unchecked")
    title = tag("b", group.kind.change), " ", code(group.kind.name)
    detail = tag("small", fate, times, place, f": {group.steps[0].why}" * is_trouble)
    words = tag("span", *title, *[" ", badge(group.verdict)] * is_trouble, detail)
    gained = 0 if fate else group.nodes_gained
    gain = f"{'+' if gained > 0 else '−'}{count(abs(gained), 'node')}" if gained else ""
    return Html(f'<a class="row" {link(group.steps[0])}>{sign}{words}{tag("span", gain)}</a>')


def _leftover(run: Overview, leftover: Leftover, placement: Placement, actions: Html) -> Html:
    homes = (placement.of_node.get(node.id, ()) for node in leftover.nodes)
    place = _place(run, homes, leftover.nodes[0].label, len(leftover.nodes))
    reason = tag("b", leftover.reason[:1].upper() + leftover.reason[1:])
    detail = tag(
        "small", code(leftover.rule.name), f": {count(len(leftover.nodes), 'place')}", place
    )
    stake = tag("span", f"up to {count(leftover.at_stake, 'node')}")
    if run.measured:
        stake = tag(
            "span", f"up to {share(time_at_stake(leftover, run.measured.after))} of the time"
        )
    return tag(
        "div", tag("span", reason, detail, tag("span", actions, kind="actions")), stake, kind="row"
    )


def _forbidden(run: Overview, left: Remainder, placement: Placement) -> Html:
    homes = (placement.of_node.get(node.id, ()) for node in left.nodes)
    detail = tag("small", left.reason, _place(run, homes, left.nodes[0].label, len(left.nodes)))
    words = tag("span", tag("b", f"{left.op} is forbidden, and still there"), detail)
    return tag("div", words, tag("span", count(len(left.nodes), "node")), kind="row")


def _place(run: Overview, homes: Iterable[Path], first_node: str, number: int) -> Html:
    named, more = named_modules(homes)
    if not named:
        return escape(f", {'at' if number == 1 else 'from'} {first_node}")
    links = ", ".join(escape(run.module_link(path, name)) for name, path in named)
    return Html(f", in {links}{more}")


def _section(title: str, content: Html) -> Html:
    return tag("section", tag("h3", title), content)


def _rows(rows: Sequence[Html], first: int, if_none: str = "") -> Html:
    rest = rows[first:_MOST_ROWS]
    more = rest and tag("details", tag("summary", f"{len(rest):,} more"), *rest)
    return tag("div", *rows[:first] or [tag("p", if_none, kind="said faint")], more or "")
