"""What a run looks like in the terminal: its progress, and then a summary by rule."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from engine import Rule, Stepper, Verdict
from engine.stepping import Optimized, Reason, Step
from onnxstep.wording.terminal import printable, say, warn

_IDLE_RULES_NAMED = 5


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


def summarise(stepper: Stepper, result: Optimized) -> None:
    steps = stepper.current.path()[1:]
    by_rule: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        by_rule[step.origin.name].append(step)
    width = max(map(len, by_rule), default=0)
    if steps:
        say(f"{'rule':{width}}  steps  nodes  verdicts")
    for name, taken in sorted(by_rule.items(), key=lambda item: -len(item[1])):
        change = sum(step.nodes_gained for step in taken)
        verdicts = ", ".join(f"{n} {word}" for word, n in Counter(s.verdict for s in taken).items())
        say(f"{name:{width}}  {len(taken):5}  {change:+5}  {verdicts}")
    for step in result.left_out:
        say(f"Left out, because it differs: {step.origin}: {step.outcome.reason}")
    for fault in result.faults:
        warn(f"warning: skipped. {fault}")
    if stepper.checker and stepper.checker.has_started:
        baseline = stepper.checker.baseline
        reasons = Counter(s.outcome.reason for s in steps if s.verdict is Verdict.UNCHECKED)
        for reason, count in reasons.most_common(3):
            say(f"Unchecked ({count}): {reason}")
        for warning in filter(None, [baseline.problem, *baseline.warnings]):
            warn(f"warning: {warning}")
    if result.stop.reason in (Reason.CYCLE, Reason.STEP_LIMIT):
        warn(f"warning: the run stopped early, {result.stop}")
    counts = f"{stepper.steps[0].node_count} -> {stepper.graph.node_count} nodes"
    say(f"{counts} in {len(steps)} step{'s' * (len(steps) != 1)} ({result.stop})")
    outputs = result.outputs
    error = f", max |d| {outputs.max_abs:.2g}" if outputs.verdict is Verdict.ROUNDING else ""
    say(f"Outputs: {outputs.verdict}{error}" + (outputs.reason and f" ({outputs.reason})"))


def name_idle_rules(stepper: Stepper, result: Optimized, rules: list[Rule]) -> None:
    """Whoever brings a rule expects it to fire."""
    fired = {step.origin.rule for step in stepper.steps[1:]}
    idle = [each.name for each in rules if each not in fired]
    if idle and result.stop.reason is Reason.NOTHING_LEFT:
        names = ", ".join(idle[:_IDLE_RULES_NAMED]) + ", ..." * (len(idle) > _IDLE_RULES_NAMED)
        say(f"Never fired: {names}. `onnxstep explain` with --rule {idle[0]} says why.")
