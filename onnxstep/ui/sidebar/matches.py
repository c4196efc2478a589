"""The open matches. Picking one applies it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from engine.overview import Kind, Ops, spelled, where
from engine.rewrite import Attempt
from onnxstep.ui.state.open_matches import open_attempts
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.overview import placement_of
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.picker import Row, picker

TITLE = "Open matches"
ORDER = 10
OPEN = True

_PAGE = 40
_LONG = 20  # matches; from here on, they are listed in groups


@dataclass
class _Listing:
    search: str = ""
    group: str = ""  # the one that is unfolded
    length: int = _PAGE
    rows: list[Row] = field(default_factory=list)
    matches: dict[str, Attempt] = field(default_factory=dict)


def render(model: OpenModel) -> None:
    listing = model.keep("open matches", _Listing)
    if (found := open_attempts(model)) is None:
        text.pending("Looking for matches…")
        listing.rows = []
    else:
        wanted = [each for each in found if _fits(each, listing.search)]
        listing.matches.clear()
        is_grouped = len(wanted) > _LONG and not listing.search
        listing.rows = list((_grouped_rows if is_grouped else _rows)(model, listing, wanted))
        text.caption(_count(len(wanted), len(found)))
    picker(
        "open_matches",
        listing.rows,
        partial(_pick, model, listing),
        listing.search if listing.search or len(found or ()) > 12 else None,
        partial(setattr, listing, "search"),
        hint="Filter by rule, node or op",
    )
    _left_out(model)


def _left_out(model: OpenModel) -> None:
    """An edited rule is offered everywhere again, so only the places of today's rules count."""
    stepper = model.stepper
    offered = {(rule.name, rule.digest) for rule in stepper.rules}
    places = sorted(p for p in stepper.agenda.left_out if (p.rule, p.digest) in offered)
    by_id = {repr(place): place for place in places}
    if by_id:
        text.caption(f"{len(by_id):,} left out. Pick one to offer it again.")
        rows = [Row(id, each.rule, each.outputs[0], "↺") for id, each in by_id.items()]
        picker("left_out", rows, lambda id: id in by_id and model.offer_again(by_id[id]))


def _fits(match: Attempt, search: str) -> bool:
    described = search and f"{match.rule.name} {match.node.label} {match.node.op_type}".lower()
    return all(word in described for word in search.lower().split())


def _grouped_rows(model: OpenModel, listing: _Listing, matches: list[Attempt]) -> Iterator[Row]:
    """In the order of their first matches. One group at a time is unfolded."""
    grouped: dict[tuple[str, Ops], list[Attempt]] = defaultdict(list)
    for match in matches:
        name = match.rule.name
        grouped[name, Kind.of(name, match.patch).before if match.patch else ()].append(match)
    homes = placement_of(model).of_node
    for (name, ops), members in grouped.items():
        id = f"group {name} {ops}"
        place = where(homes.get(match.node.id, ()) for match in members)
        lead = f"{'▾' if id == listing.group else '▸'} {len(members):,}×"
        yield Row(id, name, "", lead, note=spelled(ops) + (place and f", in {place}"))
        if id == listing.group:
            yield from (
                row._replace(title="", kind="member") for row in _rows(model, listing, members)
            )


def _rows(model: OpenModel, listing: _Listing, matches: list[Attempt]) -> Iterator[Row]:
    here = f"{model.id} {model.stepper.current.id}"  # a pick from an older list finds nothing
    for match in matches[: listing.length]:
        id = f"{here} {match.node.id} {match.rule.name}"
        listing.matches[id] = match
        if match.is_error:
            yield Row(id, match.rule.name, f"fails at {match.node.label}", "!", "differs")
        else:
            yield Row(id, match.rule.name, match.node.label)
    if (more := len(matches) - listing.length) > 0:
        yield Row("more", "", f"Show more ({more:,} left)", kind="gap")


def _count(shown: int, total: int) -> str:
    if not total:
        return "None: no chosen rule matches."
    return f"{total:,} open. Pick one to apply it." if shown == total else f"{shown:,} of {total:,}"


def _pick(model: OpenModel, listing: _Listing, id: str) -> None:
    if id == "more":
        listing.length *= 4
    elif id.startswith("group "):
        listing.group = "" if id == listing.group else id
    elif match := listing.matches.pop(id, None):
        model.apply(match)
