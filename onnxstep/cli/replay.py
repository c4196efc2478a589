"""`onnxstep replay`"""

from pathlib import Path
from typing import Annotated

import typer

from engine import BadInput, Stepper, Verdict, save
from engine.check import Checker
from engine.files import atomic_file, load_with_data_files, require_apart
from engine.stepping import error_growth, judge_outputs
from onnxstep.catalogue.rule_files import load_rule_files
from onnxstep.cli.options import Model, Output, RuleFiles
from onnxstep.wording.terminal import say, warn
from rules.catalogue import RULES


def replay(
    model: Model,
    trace_file: Annotated[
        Path, typer.Argument(metavar="TRACE", help="From `optimize --trace`, or from the app.")
    ],
    out: Output,
    rule_files: RuleFiles = None,
    step: Annotated[
        int | None,
        typer.Option(metavar="ID", help="Stop after the step with this id, on any branch."),
    ] = None,
    reproduce: Annotated[
        bool,
        typer.Option(
            "--reproduce",
            help="Write that one step as a .zip: the models before and after it, and their inputs.",
        ),
    ] = False,
) -> None:
    """Take a trace's steps again, on the model that it was made from, to the same bytes."""
    from engine import trace as traces

    if reproduce and step is None:
        raise BadInput("--reproduce needs --step ID. The ids are in the trace.")
    if reproduce and out.suffix.lower() != ".zip":
        raise BadInput(f"--reproduce writes a zip file, so {out.name} should end in .zip.")
    if out.resolve() == trace_file.resolve():
        raise BadInput(f"OUT is the trace itself, {out}, which would be lost.")
    trace, user_rules = traces.read_trace(trace_file), load_rule_files(rule_files or [])
    graph, data_files = load_with_data_files(model)
    kept = dict.fromkeys(data_files, "the model's weights")
    require_apart([out], kept | dict.fromkeys(rule_files or [], "a rule file"))
    goal = trace.result_step if step is None else step
    replayed = traces.replay(graph, trace, RULES, user_rules, only_to=goal, check=reproduce)
    stepper = replayed.stepper
    if not replayed.arrived:
        raise BadInput(f"The trace cannot be replayed. {replayed.problems[-1]}")
    for problem in replayed.problems:
        warn(f"warning: {problem}")
    if reproduce:
        _reproduce(stepper, out)
        return
    if replayed.same_bytes is False and _outputs_differ(stepper):
        warn("The outputs differ from the original model's, so nothing was written.")
        raise typer.Exit(1)
    for each in trace.steps:
        if step is None and each.applied and (each.blamed or each.verdict is Verdict.DIFFERS):
            warn(f"warning: step {each.id}, {each.rule}, is applied although it differs.")
    save(stepper.graph, out)
    first, last = stepper.steps[0], stepper.current
    say(f"{first.node_count} -> {last.node_count} nodes in {last.number} steps")
    say(f"Wrote {out}" + (", the same bytes as recorded" if replayed.same_bytes else ""))
    if replayed.same_bytes is False:
        raise typer.Exit(1)


def _outputs_differ(stepper: Stepper) -> bool:
    checker = Checker(stepper.original, stepper.inputs, stepper.policy).on(stepper.graph)
    return judge_outputs(checker, stepper.current).verdict is Verdict.DIFFERS


def _reproduce(stepper: Stepper, out: Path) -> None:
    from engine.reproduction import reproduction

    step = stepper.current
    archive = reproduction(stepper, step)
    say(f"{step.origin}: {step.verdict}" + (step.why and f", {step.why}"))
    if step.fault and (growth := error_growth(stepper, step)):
        say("The error, from this step down to the outputs:")
        for node, difference in growth:
            size = f"max |d| {difference.max_abs:<8.2g} relative {difference.max_rel:<8.2g}"
            say(f"  {difference.verdict:9}  {size}  {node.label} ({node.kind})")
    with atomic_file(out) as file:
        file.write(archive)
    say(f"Wrote {out}. Unpack it and run: python run.py")
