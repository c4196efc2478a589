"""What a run has left, and what to do about it, for the app, the report and the commands."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from engine import Rule, Stepper
from engine.overview import Leftover, Remedy, leftovers
from rules.catalogue import RULES

# These only move nodes about, so where they do not fire, nothing is lost.
_SAVE_NO_NODE = ("sink_", "reorder_", "hoist_", "narrow_")


def what_is_left(stepper: Stepper, more: Iterable[Leftover] = ()) -> list[Leftover]:
    """With the most nodes at stake first."""
    found = [
        each
        for each in (*leftovers(stepper), *more)
        if each.remedy is Remedy.OFFER_AGAIN or _saves_nodes(each.rule)
    ]
    return sorted(found, key=lambda each: (-each.at_stake, each.rule.name, each.reason))


def remedy_flag(leftover: Leftover) -> str:
    """The remedy, as one would put it on the command line. Empty if there is none."""
    return {
        Remedy.CONVERT: f"convert the model with --opset {leftover.opset}",
        Remedy.FIX_DIMS: "fix the dynamic dims with --dim NAME=SIZE",
        Remedy.SWITCH_ON: f"add {leftover.rule.name} to --rules",
    }.get(leftover.remedy, "")


def as_json(leftover: Leftover) -> dict[str, Any]:
    return {
        "rule": leftover.rule.name,
        "count": len(leftover.nodes),
        "nodes_at_stake": leftover.at_stake,
        "reason": leftover.reason,
        "remedy": remedy_flag(leftover),
        "at": [node.label for node in leftover.nodes],
    }


def _saves_nodes(rule: Rule) -> bool:
    return RULES.get(rule.name) is not rule or not rule.name.startswith(_SAVE_NO_NODE)
