"""A lesson is a row of parts. Each shows the stepper, and most ask for a prediction first."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Verb(StrEnum):
    APPLY = "apply"
    RUN = "run"
    EXPLAIN = "explain"
    RESTART = "restart"
    COMPARE = "compare"
    DIFF = "diff"
    MEND = "mend"
    PROVE = "prove"


@dataclass(frozen=True)
class Action:
    verb: Verb
    rules: str = ""  # a rule's name or, for RUN, rules and sets
    node: str = ""
    where: str = ""  # the file and line, for messages
    other: str = ""  # for DIFF, the second model's file
    number: str = ""  # and the step to go to
    budget: str = ""  # for MEND
    equation: str = ""  # for PROVE


@dataclass(frozen=True)
class Choice:
    text: str
    is_right: bool = False
    feedback: str = ""


@dataclass(frozen=True)
class Repair:
    """The unsound `rule` as an equation, for the student to mend."""

    rule: str
    case: Path  # the model that breaks it
    equation: str
    hint: str
    solution: str


@dataclass(frozen=True)
class Part:
    """The texts are Markdown."""

    title: str
    model: Path
    text: str
    setup: tuple[Action, ...] = ()  # taken on arrival
    choices: tuple[Choice, ...] = ()
    reveal: tuple[Action, ...] = ()  # taken once a choice is made
    explanation: str = ""
    repair: Repair | None = None  # only in exercises


@dataclass(frozen=True)
class Lesson:
    name: str  # in the address bar
    title: str
    rules: str
    parts: tuple[Part, ...]
    rules_where: str = ""  # the file and line, for messages
    warnings: tuple[str, ...] = ()  # of what was likely meant otherwise
