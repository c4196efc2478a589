"""A step's origin as JSON, and back. Its reasons are words alone, so they outlast their rule."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from engine.model import Node
from engine.pattern import Check, Line, Status
from engine.rewrite import Rule
from engine.stepping import Origin
from engine.trace.fields import Fields

_WORDS = ("reason", "tool", "digest", "pattern")


def origin_to_json(origin: Origin) -> dict[str, Any]:
    entries = {key: getattr(origin, key) for key in _WORDS}
    entries["checks"] = list(map(_check_to_json, origin.checks))
    entries["notes"] = list(map(_check_to_json, origin.notes))
    return {"node": origin.node.id} | {key: value for key, value in entries.items() if value}


def origin_from_json(
    fields: Fields, name: str, nodes: Mapping[int, Node], rule: Rule | None
) -> Origin:
    """`rule` is the one that has this name now. It counts if it says what the recorded one did."""
    reason, tool, digest, pattern = (fields.get(key, str, "") for key in _WORDS)
    checks, notes = (
        tuple(_check_from_json(each, nodes) for each in fields.inner_list(key, ()))
        for key in ("checks", "notes")
    )
    same_rule = rule if rule and rule.digest == digest else None
    node = nodes[fields.get("node", int)]
    return Origin(name, reason, node, checks, notes, same_rule, tool, digest, pattern)


def _check_to_json(check: Check) -> dict[str, Any]:
    entries = {
        "text": check.text,
        "status": None if check.status is Status.PASSED else check.status,
        "node": check.node and check.node.id,
        "code": check.source and check.source.code,
        "routine": check.routine or None,
    }
    return {key: value for key, value in entries.items() if value is not None}


def _check_from_json(fields: Fields, nodes: Mapping[int, Node]) -> Check:
    code = fields.get("code", str, "")
    return Check(
        Status(fields.get("status", str, Status.PASSED)),
        fields.get("text", str).__str__,
        node=nodes.get(fields.get("node", int, -1)),
        source=Line.of("<trace>", 0, code) if code else None,
        routine=fields.get("routine", bool, False),
    )
