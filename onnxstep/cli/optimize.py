"""`onnxstep optimize`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from engine import BadInput, InputSettings, Stepper, Verdict, save
from engine.check import parse_shape
from engine.costs import NotTimed
from engine.files import atomic_file, load_with_data_files, require_apart
from engine.runtime import POOL
from engine.stepping import Breakpoints, Target, optimizer, parse_pins
from engine.trace import NO_PATCHES, identify, write_trace
from onnxstep.api.arguments import names_of
from onnxstep.catalogue.rule_files import load_rule_files
from onnxstep.cli.options import Inputs, Measure, Opset, Output, RuleFiles, Threads
from onnxstep.cli.progress import progress, status_line
from onnxstep.drivers import forgiven, run_timed, start_run
from onnxstep.wording.rule_warnings import rule_warnings
from onnxstep.wording.run_summary import RunSummary
from onnxstep.wording.terminal import say, warn
from onnxstep.wording.timing import measurement_lines
from rules import select
from rules.catalogue import RULES


def optimize(
    model: Annotated[Path, typer.Argument(metavar="IN", help="An ONNX model, binary or text.")],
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
    inputs: Inputs = None,
    no_check: Annotated[bool, typer.Option("--no-check", help="Trust the rules.")] = False,
    opset: Opset = None,
    dims: Annotated[
        list[str] | None,
        typer.Option("--dim", metavar="NAME=SIZE", help="Fix a dynamic dim. Repeatable."),
    ] = None,
    forbid: Annotated[
        list[str] | None,
        typer.Option(metavar="OP,OP", help="Lower these ops, and exit 1 if any remain."),
    ] = None,
    approximate: Annotated[
        list[str] | None,
        typer.Option(metavar="RULE", help="Accept this rule although it is inexact. Repeatable."),
    ] = None,
    measure: Measure = False,
    fastest: Annotated[
        bool, typer.Option("--fastest", help="Try other forms, and keep those that measure faster.")
    ] = False,
    threads: Threads = 1,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Exit 1 if anything is unchecked, left out or cut short."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
    stop_at: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Stop at this rule, node or verdict. Repeatable."),
    ] = None,
    trace: Annotated[Path | None, typer.Option(metavar="F.json", help="Save every step.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="F.html", help="Write a page to share.")
    ] = None,
) -> None:
    """Apply the rules until none matches. A step that differs is left out, and reported."""
    POOL.warm_up()  # for folding constants
    user_rules = load_rule_files(rule_files or [])
    for sentence in rule_warnings(user_rules):
        warn(f"warning: {sentence}")
    chosen = select(rules or "default,user", user_rules)
    if not chosen:
        raise BadInput(f'--rules "{rules}" selects no rule.')
    if user_rules and not set(user_rules) & set(chosen):
        warn(f'warning: --rules "{rules}" leaves out the rule files. Add the set user to run them.')
    target = Target(names_of(forbid or ()), names_of(approximate or ()))
    pins = parse_pins(dims or [])
    shapes = dict(map(parse_shape, input_shapes or []))
    settings = InputSettings(shapes=shapes).with_files(inputs or [])
    graph, data_files = load_with_data_files(model)
    kept = dict.fromkeys(data_files, "the model's weights")
    kept |= dict.fromkeys(rule_files or [], "a rule file") | dict.fromkeys(inputs or [], "inputs")
    require_apart([out], kept)  # it may be the model itself
    require_apart(filter(None, (trace, report)), kept | dict.fromkeys([model, out], "a model"))
    identity = identify(graph, model.name) if trace else None
    stepper = start_run(
        Stepper, graph, chosen, settings, target=target, opset=opset, dims=pins, check=not no_check
    )
    breakpoints = Breakpoints.named(stop_at or [], stepper)
    with progress(stepper) as on_step:
        result = optimizer.optimize(
            stepper, on_step, breakpoints=breakpoints, forgive=forgiven(stepper)
        )
    measured, not_timed = None, None
    if (measure or fastest) and not result.outputs.differs:
        try:
            with status_line("measuring") as on_phase:
                result, measured = run_timed(stepper, result, fastest, threads, on_phase)
        except NotTimed as error:  # the model is written all the same
            warn(f"warning: nothing was measured. {error}")
            not_timed = error
    summary = RunSummary(stepper, result, measured)
    for warning in summary.warnings():
        warn(f"warning: {warning}")
    if as_json:
        print(json.dumps(summary.as_json(), indent=2))
    else:
        say("\n".join(summary.lines([each for each in user_rules if each in stepper.rules])))
    if result.outputs.verdict is Verdict.DIFFERS:
        warn("The outputs differ and no step could be blamed, so nothing was written.")
        raise typer.Exit(1)
    save(stepper.graph, out)
    if trace and identity:
        written = write_trace(trace, stepper, identity, RULES, opset if no_check else None)
        if not written.holds_patches:
            warn(f"warning: {NO_PATCHES}")
    if report:
        from onnxstep.report import write_report  # Graphviz is slow to import

        with atomic_file(report) as file:
            file.write(write_report(stepper, model.name, measured=measured).encode())
    if not as_json:
        say(f"Wrote {', '.join(str(path) for path in (out, trace, report) if path)}")
        say(summary.last_line())
        if measured:
            say("\n".join(measurement_lines(measured)))
    if summary.forbidden or (strict and (summary.shortfalls or not_timed)):
        raise typer.Exit(1)
