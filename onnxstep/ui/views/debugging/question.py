"""What "Why not?" is asked. It stays with the model while other tabs are open."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from engine.overview import Leftover
from onnxstep.ui.state.open_model import OpenModel


class Mode(StrEnum):
    LEFT = "What is left"
    AT_NODE = "At a node"
    OF_RULE = "Of a rule"


@dataclass
class Question:
    mode: Mode = Mode.LEFT
    node: int | None = None
    rule: str | None = None
    cause: tuple[str, str] | None = None  # a leftover's rule and reason
    mistake: str = ""


def question_of(model: OpenModel) -> Question:
    return model.keep("why not: question", Question)


def ask_about(model: OpenModel, leftover: Leftover) -> None:
    question = question_of(model)
    question.mode, question.node = Mode.LEFT, model.selected_node
    question.cause = leftover.rule.name, leftover.reason
