"""`onnxstep optimize`"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from engine import BadInput, InputSettings, Stepper, Verdict, load, optimizer, save
from engine.check.input_settings import parse_shape, read_npz
from engine.history import Step
from engine.run import Reason
from engine.runtime.runner import POOL
from rules import select
from rules.files import load_rule_files
from ui.commands.options import Opset, Output, RuleFiles
from ui.terminal import printable, say, warn


def optimize(
    model: Annotated[Path, typer.Argument(metavar="IN", help="An .onnx file, or ONNX text.")],
    out: Output,
    rules: Annotated[
        str | None,
        typer.Option(help="Rule and set names, comma-separated. [default: default,user]"),
    ] = None,
    rule_files: RuleFiles = None,
    input_shapes: Annotated[
        list[str] | None,
        typer.Option(
            "--input-shape", metavar="NAME:1,3,48", help="Check at this shape. Repeatable."
        ),
    ] = None,
    inputs: Annotated[
        Path | None, typer.Option(metavar="F.npz", help="Check on these inputs.")
    ] = None,
    no_check: Annotated[bool, typer.Option("--no-check", help="Trust the rules.")] = False,
    opset: Opset = None,
    trace: Annotated[Path | None, typer.Option(metavar="F.json", help="Save every step.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="F.html", help="Write a page to share.")
    ] = None,
) -> None:
    """Apply the rules until none matches. A step that differs is left out, and reported."""
    if not no_check:
        POOL.warm_up()
    for path in filter(None, (out, trace, report)):
        if path.is_dir() or not path.parent.is_dir():
            cause = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise BadInput(f"Cannot write {path}: {cause}.")
    chosen = select(rules or "default,user", load_rule_files(rule_files or []))
    if not chosen:
        raise BadInput(f'--rules "{rules}" selects no rule.')
    shapes = dict(map(parse_shape, input_shapes or []))
    settings = InputSettings(shapes=shapes, arrays=read_npz(inputs) if inputs else {})
    graph = load(model)
    if opset is not None:
        from engine.model.convert import convert_opset

        graph = convert_opset(graph, opset)
    stepper = Stepper(graph, chosen, settings, check=not no_check)
    with _progress(stepper) as on_step:
        result = optimizer.optimize(stepper, on_step)
    _summarise(stepper, result)
    if result.outputs.verdict is Verdict.DIFFERS:
        warn("The outputs differ and no step could be blamed, so nothing was written.")
        raise typer.Exit(1)
    save(graph, out)
    say(f"Wrote {out}")


@contextmanager
def _progress(stepper: Stepper) -> Iterator[Callable[[Step], None]]:
    """A live line on a terminal; elsewhere, a line now and then."""

    def line(step: Step) -> str:
        return f"step {step.number}: {stepper.steps[0].node_count} -> {step.node_count} nodes"

    if not sys.stderr.isatty():
        yield lambda step: warn(line(step)) if step.number % 500 == 0 else None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("finding inputs that run") as status:
        yield lambda step: status.update(Text(printable(f"{line(step)}, {step.attempt}")))


def _summarise(stepper: Stepper, result: optimizer.Optimized) -> None:
    steps = stepper.current.path()[1:]
    by_rule: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        assert step.attempt
        by_rule[step.attempt.rule.name].append(step)
    width = max(map(len, by_rule), default=0)
    if steps:
        say(f"{'rule':{width}}  steps  nodes  verdicts")
    for name, taken in sorted(by_rule.items(), key=lambda item: -len(item[1])):
        change = sum(step.node_count - step.parent.node_count for step in taken if step.parent)
        verdicts = ", ".join(f"{n} {word}" for word, n in Counter(s.verdict for s in taken).items())
        say(f"{name:{width}}  {len(taken):5}  {change:+5}  {verdicts}")
    for step in result.left_out:
        say(f"Left out, because it differs: {step.attempt}: {step.outcome.reason}")
    if stepper.checker and stepper.checker.has_started:
        baseline = stepper.checker.baseline
        reasons = Counter(s.outcome.reason for s in steps if s.verdict is Verdict.UNCHECKED)
        for reason, count in reasons.most_common(3):
            say(f"Unchecked ({count}): {reason}")
        for warning in filter(None, [baseline.problem, *baseline.warnings]):
            warn(f"warning: {warning}")
    if result.stop.reason is not Reason.NOTHING_LEFT:
        warn(f"warning: the run stopped early, {result.stop}")
    say(
        f"{stepper.steps[0].node_count} -> {stepper.graph.node_count} nodes in {len(steps)} steps ({result.stop.reason})"
    )
    outputs = result.outputs
    error = f", max |d| {outputs.max_abs:.2g}" if outputs.verdict is Verdict.ROUNDING else ""
    say(f"Outputs: {outputs.verdict}{error}" + (outputs.reason and f" ({outputs.reason})"))
