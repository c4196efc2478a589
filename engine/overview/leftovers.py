"""What a run has left: near misses by rule and cause, and what would let each rule fire."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from engine.check import free_dims
from engine.errors import Remedy
from engine.model import Graph, Node
from engine.rewrite import Rule
from engine.stepping import Agenda, NearMiss, Stepper


@dataclass(frozen=True)
class Leftover:
    rule: Rule
    reason: str
    nodes: Sequence[Node]  # at which the rule nearly fires
    at_stake: int  # about how many nodes it would save
    remedy: Remedy = Remedy.NONE
    opset: int | None = None  # that it needs
    matched: Sequence[Node] = ()  # all that the rule would rewrite
    is_open: bool = False  # nothing keeps the rule from firing


def leftovers(stepper: Stepper) -> list[Leftover]:
    """At the current step. The agenda has met them all already, so this matches nothing."""
    return _by_cause(stepper.graph, _misses(stepper))


def open_matches(stepper: Stepper) -> list[Leftover]:
    """Where a rule that is on can fire."""
    why = "the match is open, and a run would take it"
    misses = (NearMiss(each.rule, each.node, each.matched, why) for each in stepper.matches())
    return [replace(each, is_open=True) for each in _by_cause(stepper.graph, misses)]


def switched_off(graph: Graph, rules: Sequence[Rule]) -> list[Leftover]:
    """Where `rules` would fire if they were on."""
    matches = (each for each in Agenda(graph, rules).all() if each.fired)
    why = "the rule is switched off", Remedy.SWITCH_ON
    return _by_cause(graph, (NearMiss(m.rule, m.node, m.matched, *why) for m in matches))


def _by_cause(graph: Graph, found: Iterable[NearMiss]) -> list[Leftover]:
    by_cause: dict[tuple[Rule, str, Remedy], list[NearMiss]] = defaultdict(list)
    for miss in found:
        by_cause[miss.rule, miss.cause, miss.remedy].append(miss)
    left = []
    for (rule, cause, remedy), misses in by_cause.items():
        matched = list({node.id: node for miss in misses for node in miss.matched}.values())
        at_stake = max(len(matched) - len(misses), len(misses))
        nodes = sorted((miss.node for miss in misses), key=graph.order)
        left.append(Leftover(rule, cause, nodes, at_stake, remedy, misses[0].opset, matched))
    return left


def _misses(stepper: Stepper) -> Iterator[NearMiss]:
    has_free_dims = bool(free_dims(stepper.graph))
    for miss in _largest(stepper.agenda.near_misses()):
        if miss.remedy is Remedy.CONVERT or (miss.remedy is Remedy.FIX_DIMS and has_free_dims):
            yield miss
        elif len(miss.matched) > 1:
            yield miss._replace(remedy=Remedy.NONE)
    rules = {(rule.name, rule.digest): rule for rule in stepper.rules if stepper.agenda.left_out}
    for place in stepper.agenda.left_out:
        node = stepper.graph.producer(place.outputs[0])
        if node and (rule := rules.get((place.rule, place.digest))):
            cause = "it was left out, as its step differs or the rule fails there"
            yield NearMiss(rule, node, (node,), cause, Remedy.OFFER_AGAIN)


def _largest(misses: Iterable[NearMiss]) -> list[NearMiss]:
    """A miss within a larger one tells nothing new: a layer norm is no failed scaling.

    It still counts where its rule misses elsewhere for the same cause.
    """
    misses = sorted(misses, key=lambda each: (-len(each.matched), each.node.id))
    covered: set[int] = set()
    causes: set[tuple[Rule, str]] = set()
    for miss in misses:
        ids = {node.id for node in miss.matched}
        if not ids <= covered:
            covered |= ids if miss.fits_pattern else set()
            causes.add((miss.rule, miss.cause))
    return [miss for miss in misses if (miss.rule, miss.cause) in causes]
