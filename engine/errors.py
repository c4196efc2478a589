"""The ways in which work can stop short, each with a message for the user."""

from enum import StrEnum


class BadInput(Exception):
    """A file, flag or text from the user cannot be used. The message names the cause."""


class InvalidGraph(BadInput):
    """The file is an ONNX model, but its nodes form no graph."""


class Remedy(StrEnum):
    """What would let a rule fire where it does not."""

    NONE = ""
    CONVERT = "convert the opset"
    FIX_DIMS = "fix the dims"
    SWITCH_ON = "switch the rule on"
    OFFER_AGAIN = "offer it again"


class Decline(Exception):
    """A rule does not apply here. The message becomes the near miss's explanation.

    `cause` says the same without this place's names, so that near misses can be grouped.
    """

    remedy = Remedy.NONE
    opset: int | None = None  # to convert to

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause or message


class OpsetTooOld(Decline):
    remedy = Remedy.CONVERT

    def __init__(self, what: str, needed: int, has: int) -> None:
        super().__init__(f"{what} needs opset {needed}, and the model has opset {has}")
        self.opset = needed


class CannotTell(Decline):
    """A rule might apply here, but that depends on something unknown."""

    remedy = Remedy.FIX_DIMS


class HoldsData(CannotTell):
    """What is unknown are a tensor's elements, which fixed dims would not tell."""

    remedy = Remedy.NONE


class InvalidRewrite(Exception):
    """A rule built something that is not a valid graph."""


def brief(message: object, limit: int = 300) -> str:
    """A library's error on one line."""
    text = " ".join(str(message).split())
    return text if len(text) <= limit else text[: limit - 1] + "…"
