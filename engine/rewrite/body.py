"""What a rule's function returned or raised, as replacements or as a failed check."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from engine import limits
from engine.errors import CannotTell, Decline, InvalidRewrite, brief
from engine.model import Graph, Node
from engine.pattern import Check, Draft, Source, Status, Value, tree
from engine.rewrite.patch_maker import StillRead
from engine.rewrite.time_limit import OutOfTime
from engine.shapes import why_it_cannot_run

_ENGINE = str(Path(__file__).parents[1])


def replacements(returned: Any, pattern: tree.Pattern, roots: Sequence[str]) -> dict[str, Any]:
    """What replaces each root. A root that is returned as its own replacement stays."""
    count = len(roots)
    if returned is None:
        raise InvalidRewrite("the rule returned nothing; to decline, call need(...)")
    listed = count > 1 or isinstance(pattern.roots[0], tree.Outputs | tree.Many)
    is_list = isinstance(returned, list | tuple)
    listed |= is_list and any(isinstance(each, Value | Draft) for each in returned)
    results = returned if listed and is_list else [returned]
    if len(results) != count:
        raise InvalidRewrite(f"the rule returned {len(results)} values, not {count}")
    pairs = zip(roots, results, strict=True)
    changes = {r: new for r, new in pairs if not (isinstance(new, Value) and new.name == r)}
    if not changes:
        raise Decline("the replacement is what is there already")
    return changes


def check_for(error: BaseException, rule: Source | None, building: Source | None = None) -> Check:
    """The error, at the last line of the rule's file that led to it."""
    own, frames = None, error.__traceback__
    while frames and rule:
        if frames.tb_frame.f_code.co_filename == rule.file:
            own = Source(rule.file, frames.tb_lineno)
        frames = frames.tb_next
    if building and building.file.startswith(_ENGINE):
        building = None
    source = own or building or rule
    text = str(error)
    if isinstance(error, Decline):
        status = Status.UNKNOWN if isinstance(error, CannotTell) else Status.FAILED
        node = error.node if isinstance(error, StillRead) else None
        return Check(
            status, lambda: text, error.cause, None, node, source, False, error.remedy, error.opset
        )
    if isinstance(error, OutOfTime):
        text = f"it was stopped after over {limits.RULE_SECONDS} s, and may be in an endless loop"
    elif not isinstance(error, InvalidRewrite):
        text = f"{type(error).__name__}: {brief(error)}"
    return Check(Status.ERROR, lambda: text, "the rule is at fault", source=source)


def broken_node(graph: Graph, matched: Iterable[Node]) -> Decline | None:
    """A rule is not at fault for stumbling over a node that could never run."""
    for node in matched:
        if reason := why_it_cannot_run(graph, node):
            return Decline(f"{node.label} cannot run: {reason}", "a matched node cannot run")
    return None
