"""The open matches. Picking one applies it."""

from dataclasses import dataclass, field
from functools import partial

from engine.rewrite import Attempt
from ui import text
from ui.state.open_matches import open_attempts
from ui.state.session import Session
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


def render(session: Session) -> None:
    listing = session.keep("open matches", _Listing)
    if (found := open_attempts(session)) is None:
        text.pending("Looking for matches…")
        listing.rows = []
    else:
        wanted = [each for each in found if _fits(each, listing.search)]
        listing.matches = {f"{m.node.id} {m.rule.name}": m for m in wanted[: listing.length]}
        listing.rows = [_row(id, match) for id, match in listing.matches.items()]
        if (more := len(wanted) - listing.length) > 0:
            listing.rows.append(Row("more", f"Show more ({more:,} left)", kind="gap"))
        text.caption(_count(len(wanted), len(found)))
    picker(
        "open_matches",
        listing.rows,
        partial(_pick, session, listing),
        listing.search if listing.search or len(listing.rows) > 12 else None,
        partial(setattr, listing, "search"),
        hint="Filter by rule, node or op",
    )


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


def _pick(session: Session, listing: _Listing, id: str) -> None:
    if id == "more":
        listing.length *= 4
    elif id in listing.matches:
        session.apply(listing.matches[id])
