"""Progress in the terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from engine import Stepper
from engine.stepping import Step
from onnxstep.wording.terminal import printable, warn

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def progress(stepper: Stepper) -> Iterator[Callable[[Step], None]]:
    """A live line on a terminal; elsewhere, a line now and then."""

    def line(step: Step) -> str:
        return f"step {step.number}: {stepper.steps[0].node_count} -> {step.node_count} nodes"

    if not sys.stderr.isatty():
        yield lambda step: warn(line(step)) if step.number % 500 == 0 else None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("finding inputs that run") as status:
        yield lambda step: status.update(Text(printable(f"{line(step)}, {step.origin}")))


@contextmanager
def phases(first: str = "starting") -> Iterator[Callable[[str, int, int], None]]:
    """A live line on a terminal; elsewhere, a line every few seconds."""
    if not sys.stderr.isatty():
        due = time.monotonic() + _SECONDS_BETWEEN_LINES

        def now_and_then(phase: str, done: int, total: int) -> None:
            nonlocal due
            if time.monotonic() > due:
                due = time.monotonic() + _SECONDS_BETWEEN_LINES
                warn(f"{phase}: {done:,} of {total:,}")

        yield now_and_then
        return
    with status_line(first) as show:
        yield lambda phase, done, total: show(f"{phase}: {done:,} of {total:,}")


@contextmanager
def status_line(first: str) -> Iterator[Callable[[str], None]]:
    """A live line on a terminal; elsewhere, every line."""
    if not sys.stderr.isatty():
        yield warn
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(first) as status:
        yield lambda line: status.update(Text(printable(line)))
