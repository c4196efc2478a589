"""A step's origin in a trace, and back. Its reasons are words alone, so they outlast their rule."""

from __future__ import annotations

from collections.abc import Mapping

from engine.model import Node
from engine.pattern import Check, Line
from engine.rewrite import DIGEST_PREFIX, Rule
from engine.stepping import Origin
from engine.trace.format import RecordedCheck, RecordedOrigin


def record_origin(origin: Origin) -> RecordedOrigin:
    checks, notes = (tuple(map(_record_check, each)) for each in (origin.checks, origin.notes))
    return RecordedOrigin(
        origin.node.id, origin.reason, origin.tool, origin.digest, origin.pattern, checks, notes
    )


def read_origin(
    origin: RecordedOrigin, name: str, nodes: Mapping[int, Node], rule: Rule | None
) -> Origin:
    """`rule` is the one that has this name now. It counts if it says what the recorded one did."""
    digest = origin.digest
    if rule and not digest.startswith(DIGEST_PREFIX):  # the first release's cannot be made again
        digest = rule.digest
    return Origin(
        name,
        origin.reason,
        nodes[origin.node],
        tuple(_read_check(each, nodes) for each in origin.checks),
        tuple(_read_check(each, nodes) for each in origin.notes),
        rule if rule and rule.digest == digest else None,
        origin.tool,
        digest,
        origin.pattern,
    )


def _record_check(check: Check) -> RecordedCheck:
    node, code = check.node.id if check.node else None, check.source.code if check.source else ""
    return RecordedCheck(check.text, check.status, node, code, bool(check.routine))


def _read_check(check: RecordedCheck, nodes: Mapping[int, Node]) -> Check:
    return Check(
        check.status,
        check.text.__str__,
        node=None if check.node is None else nodes.get(check.node),
        source=Line.of("<trace>", 0, check.code) if check.code else None,
        routine=check.routine,
    )
