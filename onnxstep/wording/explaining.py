"""What the "Why not?" panel and `onnxstep explain` say alike."""

from collections.abc import Sequence

from engine import Rule, Stepper
from engine.explain import Provenance, Survey
from engine.model import Node
from engine.rewrite import Attempt
from rules.catalogue import RULES, family_of, select


def askable_rules(stepper: Stepper, user_rules: Sequence[Rule]) -> list[Rule]:
    """The rules that are on, then those that are off. Nobody is advised to try an unsound one."""
    on = {rule.name for rule in stepper.rules}
    known = select([*RULES, "user"], user_rules)
    off = [rule for rule in known if rule.name not in on and family_of(rule) != "unsound"]
    return [*stepper.rules, *off]


def counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def tally(survey: Survey) -> str:
    counts = [
        counted(len(survey.matches), "match", "matches"),
        counted(survey.miss_count, "near miss", "near misses"),
    ]
    if survey.applied:
        counts.append(f"{len(survey.applied):,} applied")
    if survey.consumed:
        counts.append(f"{len(survey.consumed):,} consumed by other rules")
    return ", ".join(counts)


def enabler_advice(chain: Sequence[Attempt]) -> str:
    return f"It would fire if you first applied {', then '.join(map(str, chain))}."


def rival_advice(rival: Attempt) -> str:
    return f"But a run takes {rival} first, which consumes this match."


def origin(story: Provenance) -> str:
    if story.made_by is None:
        return "It is in the original model."
    return f"Made by step {story.made_by.number}, {story.made_by.origin}."


def originals(story: Provenance) -> list[Node]:
    """The original ops; the original weights only if there is nothing else."""
    return [node for node in story.originals if not node.tensor] or story.originals
