"""The open matches. Picking one applies it."""

from dataclasses import dataclass, field
from functools import partial

from engine.rewrite import Attempt
from ui.state.open_matches import open_attempts
from ui.state.open_model import OpenModel
from ui.widgets import text
from ui.widgets.picker import Row, picker

TITLE = "Open matches"
ORDER = 10
OPEN = True

_PAGE = 40


@dataclass
class _Listing:
    search: str = ""
    length: int = _PAGE
    rows: list[Row] = field(default_factory=list)
    matches: dict[str, Attempt] = field(default_factory=dict)


def render(model: OpenModel) -> None:
    listing = model.keep("open matches", _Listing)
    if (found := open_attempts(model)) is None:
        text.pending("Looking for matches…")
        listing.rows = []
    else:
        here = f"{model.id} {model.stepper.current.id}"  # a pick from an older list finds nothing
        wanted = [each for each in found if _fits(each, listing.search)]
        listing.matches = {f"{here} {m.node.id} {m.rule.name}": m for m in wanted[: listing.length]}
        listing.rows = [_row(id, match) for id, match in listing.matches.items()]
        if (more := len(wanted) - listing.length) > 0:
            listing.rows.append(Row("more", f"Show more ({more:,} left)", kind="gap"))
        text.caption(_count(len(wanted), len(found)))
    picker(
        "open_matches",
        listing.rows,
        partial(_pick, model, listing),
        listing.search if listing.search or len(listing.rows) > 12 else None,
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


def _row(id: str, match: Attempt) -> Row:
    if match.is_error:
        return Row(id, match.rule.name, f"fails at {match.node.label}", "!", "differs")
    return Row(id, match.rule.name, match.node.label)


def _count(shown: int, total: int) -> str:
    if not total:
        return "None: no chosen rule matches."
    return f"{total:,} open. Pick one to apply it." if shown == total else f"{shown:,} of {total:,}"


def _pick(model: OpenModel, listing: _Listing, id: str) -> None:
    if id == "more":
        listing.length *= 4
    elif match := listing.matches.pop(id, None):
        model.apply(match)
