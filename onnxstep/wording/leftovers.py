"""What a run has left, and what to do about it, for the app, the report and the commands."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from engine import Rule, Stepper
from engine.costs import PRODUCTS, Profile
from engine.overview import Leftover, Remedy, leftovers, open_matches
from rules.catalogue import RULES

# These only move nodes about, so where they do not fire, nothing is lost.
_SAVE_NO_NODE = ("sink_", "reorder_", "hoist_", "narrow_")


def what_is_left(
    stepper: Stepper, more: Iterable[Leftover] = (), profile: Profile | None = None
) -> list[Leftover]:
    """With the most nodes at stake first or, given the current step's `profile`, the most time.

    Until it is measured, open matches come last, as they need no remedy.
    """
    found = [
        each
        for each in (*leftovers(stepper), *more)
        if each.remedy is Remedy.OFFER_AGAIN or _saves_nodes(each.rule)
    ]
    found += open_matches(stepper)
    found.sort(key=lambda each: (each.is_open, -each.at_stake, each.rule.name, each.reason))
    return sorted(found, key=lambda each: -time_at_stake(each, profile)) if profile else found


def time_at_stake(leftover: Leftover, profile: Profile) -> float:
    """As a share of the model's time. A fused op still has to compute the products in it."""
    return profile.share(node for node in leftover.matched if node.op_type not in PRODUCTS)


def remedy_flag(leftover: Leftover) -> str:
    """The remedy, as one would put it on the command line. Empty if there is none."""
    return {
        Remedy.CONVERT: f"convert the model with --opset {leftover.opset}",
        Remedy.FIX_DIMS: "fix the dynamic dims with --dim NAME=SIZE",
        Remedy.SWITCH_ON: f"add {leftover.rule.name} to --rules",
    }.get(leftover.remedy, "")


def as_json(leftover: Leftover, profile: Profile | None = None) -> dict[str, Any]:
    return {
        "rule": leftover.rule.name,
        "count": len(leftover.nodes),
        "nodes_at_stake": leftover.at_stake,
        "reason": leftover.reason,
        "remedy": remedy_flag(leftover),
        "at": [node.label for node in leftover.nodes],
    } | ({"time_at_stake": time_at_stake(leftover, profile)} if profile else {})


def _saves_nodes(rule: Rule) -> bool:
    return RULES.get(rule.name) is not rule or not rule.name.startswith(_SAVE_NO_NODE)
