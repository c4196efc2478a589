"""The ways in which work can stop short, each with a message for the user."""


class BadInput(Exception):
    """A file, flag or text from the user cannot be used. The message names the cause."""


class InvalidGraph(BadInput):
    """The file is an ONNX model, but its nodes form no graph."""


class Decline(Exception):
    """A rule does not apply here. The message becomes the near miss's explanation.

    `cause` says the same without this place's names, so that near misses can be grouped.
    """

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause or message


class CannotTell(Decline):
    """A rule might apply here, but that depends on something unknown."""


class InvalidRewrite(Exception):
    """A rule built something that is not a valid graph."""


def brief(message: object, limit: int = 300) -> str:
    """A library's error on one line."""
    text = " ".join(str(message).split())
    return text if len(text) <= limit else text[: limit - 1] + "…"
