"""How far work in the background has come."""


class Stopped(Exception):
    pass


class Progress:
    """The work calls `note`, which raises Stopped once the user has asked for that."""

    def __init__(self) -> None:
        self.phase, self.done, self.total = "", 0, 0
        self.is_stopped = False

    def stop(self) -> None:
        self.is_stopped = True

    def note(self, phase: str, done: int, total: int) -> None:
        if self.is_stopped:
            raise Stopped
        self.phase, self.total, self.done = phase, total, done

    def bar(self, at_first: str) -> tuple[float, str]:
        """The share that is done, and the words for it."""
        done, total = self.done, self.total
        words = f"{self.phase.capitalize()}: {done:,} of {total:,}" if total else at_first
        return min(done / max(total, 1), 1.0), words
