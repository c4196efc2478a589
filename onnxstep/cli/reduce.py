"""`onnxstep reduce`"""

from pathlib import Path
from typing import Annotated

import typer

from engine import BadInput, InputSettings, Stepper, limits, save
from engine import reduction as reducing
from engine.check import parse_shape
from engine.diff import tool_for
from engine.files import atomic_file, load_with_data_files, require_apart
from engine.reduction import NoFault, Reduction
from engine.reproduction import npz_bytes
from engine.runtime import POOL
from engine.trace import identify, write_trace
from onnxstep.cli.fault_command import FaultCommand
from onnxstep.cli.options import Inputs, InputShapes, Model, Output
from onnxstep.cli.progress import status_line
from onnxstep.shrinking import start_reduction
from onnxstep.wording.diagnosing import ops_left, reduction_line, revealed
from onnxstep.wording.terminal import say, warn
from rules.catalogue import RULES

_INTERRUPTED = 130


def reduce(
    model: Model,
    out: Output,
    through: Annotated[
        str | None, typer.Option(metavar="TOOL", help="Shrink while this tool of `diff` breaks it.")
    ] = None,
    command: Annotated[
        str | None,
        typer.Option(
            "--while",
            metavar="COMMAND",
            help="Shrink while this exits 0. {model} and {inputs} in it become paths.",
        ),
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.01, help="For one call of the command.")
    ] = limits.COMMAND_SECONDS,
    anonymous: Annotated[
        bool, typer.Option("--anonymous", help="Replace names, metadata, weights and inputs too.")
    ] = False,
    inputs: Inputs = None,
    input_shapes: InputShapes = None,
    trace: Annotated[Path | None, typer.Option(metavar="F.json", help="Save every step.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="F.html", help="Write a page with the steps.")
    ] = None,
) -> None:
    """Shrink a failing model to a few nodes, by default while `diagnose` finds the same fault.

    It writes OUT, and its inputs beside it. Ctrl-C keeps the smallest so far.
    """
    if through is not None and command is not None:
        raise BadInput("Give either --through or --while.")
    tool = None if through is None else tool_for(through)
    test = None if command is None else FaultCommand(command, timeout)
    POOL.warm_up()
    shapes = dict(map(parse_shape, input_shapes or []))
    settings = InputSettings(shapes=shapes).with_files(inputs or [])
    graph, data_files = load_with_data_files(model, lenient=tool is None)
    out_inputs = out.with_suffix(".inputs.npz")
    kept = dict.fromkeys(data_files, "the model's weights") | dict.fromkeys(inputs or [], "inputs")
    kept |= dict.fromkeys(tool.files if tool else (), "the file of your pass")
    written = [each for each in (out, out_inputs, trace, report) if each]
    require_apart(written, kept | {model: "the model"})
    with status_line("looking for the fault in the whole model") as show:
        try:
            reduction = start_reduction(graph, settings, tool or test, model)
        except NoFault as error:
            said = [str(error), "Nothing was written.", *([test.last_ending] if test else [])]
            raise BadInput(" ".join(said)) from error
        reduction.on_call = lambda reduction: show(reduction_line(reduction))
        is_finished = _runs_to_the_end(reduction, anonymous)
    save(reduction.best.graph, out)
    with atomic_file(out_inputs) as file:
        file.write(npz_bytes(reduction.best.feeds))
    _write_history(reduction, settings, model, trace, report)
    say(f"{reduction_line(reduction)}\nLeft: {ops_left(reduction)}")
    say(f"Wrote {', '.join(map(str, written))}")
    if words := revealed(reduction):
        warn(f"warning: {words}")
    if anonymous and (trace or report):
        warn("warning: the trace and the report show the original model, and are not anonymous.")
    if not is_finished:
        warn(
            "Interrupted: this is the smallest so far"
            + ", and it is not anonymous" * anonymous
            + "."
        )
        raise typer.Exit(_INTERRUPTED)


def _runs_to_the_end(reduction: Reduction, anonymous: bool) -> bool:
    try:
        reducing.reduce(reduction, anonymous)
    except KeyboardInterrupt:
        return False
    return True


def _write_history(
    reduction: Reduction,
    settings: InputSettings,
    model: Path,
    trace: Path | None,
    report: Path | None,
) -> None:
    if trace:
        identity = identify(reduction.start.graph, model.name)
        write_trace(trace, reduction.history(Stepper, settings), identity, RULES)
    if report:
        from onnxstep.report import write_report  # Graphviz is slow to import

        page = write_report(reduction.history(Stepper, settings), f"{model.name}, reduced")
        with atomic_file(report) as file:
            file.write(page.encode())
