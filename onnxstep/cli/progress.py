"""Progress in the terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from engine import Stepper
from engine.stepping import Step
from onnxstep.wording.terminal import printable, warn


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
def counting(what: str) -> Iterator[Callable[[int, int], None]]:
    """A live line on a terminal, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console

    with Console(stderr=True).status("pairing the two models") as status:
        yield lambda done, total: status.update(f"{what} {done:,} of {total:,}")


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
