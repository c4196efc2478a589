"""What the gallery, docs/rules.md and `onnxstep rules` say about the rules."""

from __future__ import annotations

from dataclasses import dataclass

from engine import Rule, Stepper
from engine.model import Graph
from engine.pattern import tree
from engine.rewrite import Attempt
from engine.stepping import Step
from onnxstep.catalogue.examples import Example, example, near_miss
from rules.catalogue import FAMILIES, SETS, family_of

ABOUT = {
    "simplify": "Remove work that changes nothing, and merge ops of one kind.",
    "fold": "Compute now what can be known before the model runs.",
    "fuse": "Let one op do the work of several.",
    "transposes": "Move Transposes until they meet, and then merge or cancel.",
    "lower": "Write composite ops with simpler ones.",
    "combine": "Turn parallel branches into one wider op.",
    "speed": "Take more nodes, and perhaps less time.",
    "unsound": "Wrong on purpose, for exercises. Never part of another set.",
    "user": "From your rule files.",
}


def about(family: str) -> str:
    in_default = family in FAMILIES and FAMILIES[family][0] in SETS["default"]
    return ABOUT[family] + " Part of default." * in_default


def is_by_name_only(rule: Rule) -> bool:
    family = family_of(rule)
    return family in SETS and rule not in SETS[family]


def remark(rule: Rule) -> str:
    """How a run treats this rule, if not as it treats the others of its set."""
    if is_by_name_only(rule):
        return "Runs by name only, not with its set."
    return "Waits until no other rule has a match." if rule.late else ""


def source(rule: Rule) -> str:
    """The rule as written, after its whole pattern if it takes part of that from elsewhere."""
    lines = [line for line in rule.pattern.text.splitlines() if line.strip()]
    if all(line.strip() in rule.source_text for line in lines):
        return rule.source_text
    return "\n".join(["# The whole pattern:", *(f"#   {each}" for each in lines), rule.source_text])


def search(query: str) -> list[Rule]:
    """The rules whose name, set, reason or ops hold every word. Hits in the name come first."""
    words = query.lower().split()
    rules = [rule for family in FAMILIES.values() for rule in family]
    found = [rule for rule in rules if all(word in _searched_text(rule) for word in words)]
    return sorted(found, key=lambda rule: not all(word in rule.name for word in words))


def _searched_text(rule: Rule) -> str:
    ops = (
        kind for part in rule.pattern.parts() if isinstance(part, tree.Op) for kind in part.kinds
    )
    return " ".join([rule.name, family_of(rule), rule.reason, *ops]).lower()


@dataclass(frozen=True)
class Showcase:
    """A rule, just run on its two models."""

    rule: Rule
    example: Example
    step: Step
    after: Graph
    near_miss: Example
    refusal: Attempt
    refused: Graph


def showcase(rule: Rule, check: bool = True) -> Showcase:
    fires, misses = example(rule.name), near_miss(rule.name)
    stepper = Stepper(fires.load(), [rule], check=check)
    step = stepper.apply(fires.attempt(rule, stepper.graph))
    refused = misses.load()
    return Showcase(
        rule, fires, step, stepper.graph, misses, misses.attempt(rule, refused), refused
    )
