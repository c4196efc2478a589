"""`onnxstep diff`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from engine import BadInput, InputSettings, Stepper, Verdict, save
from engine.check import parse_shape
from engine.diff import Comparison, Mended, NoModel, Tool, mend, opened
from engine.files import atomic_file, load_with_data_files, require_apart
from engine.model import Graph
from engine.runtime import POOL
from engine.trace import identify, write_trace
from onnxstep.cli.options import Inputs
from onnxstep.cli.progress import counting
from onnxstep.drivers import run_comparison
from onnxstep.wording import comparison_text
from onnxstep.wording.comparing import as_json
from onnxstep.wording.terminal import say, warn
from rules.catalogue import RULES

_TOOLS = (
    "Make B with onnxruntime[:basic|extended|all], onnxslim, onnxsim, onnxscript, "
    "onnxoptimizer, float16, int8 or opset:N."
)


def diff(
    a: Annotated[Path, typer.Argument(metavar="A", help="The model before.")],
    b: Annotated[Path | None, typer.Argument(metavar="[B]", help="The model after.")] = None,
    through: Annotated[str | None, typer.Option(metavar="TOOL", help=_TOOLS)] = None,
    in_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="F.html", help="Write a page to share.")
    ] = None,
    trace: Annotated[Path | None, typer.Option(metavar="F.json", help="Save every step.")] = None,
    inputs: Inputs = None,
    input_shapes: Annotated[
        list[str] | None,
        typer.Option(
            "--input-shape", metavar="NAME:1,3,48", help="Check at this shape. Repeatable."
        ),
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(metavar="T", help="Let a step have this relative L2 error.")
    ] = None,
    mended_path: Annotated[
        Path | None,
        typer.Option("--mend", metavar="OUT", help="Write B with the steps that differ undone."),
    ] = None,
) -> None:
    """Step through what another tool did to a model, and find the step that broke it."""
    if (b is None) == (through is None):
        raise BadInput("Give either a second model or --through TOOL.")
    tool = Tool.named(through) if through is not None else None
    POOL.warm_up()
    shapes = dict(map(parse_shape, input_shapes or []))
    settings = InputSettings(shapes=shapes).with_files(inputs or [])
    graph, data_files = load_with_data_files(a)
    other, more_files = _second(b) if b else (None, [])
    kept = dict.fromkeys([*data_files, *more_files], "a model's weights")
    kept |= dict.fromkeys(inputs or [], "inputs") | dict.fromkeys(filter(None, (a, b)), "a model")
    require_apart(filter(None, (mended_path, trace, report)), kept)
    identity = identify(graph, a.name) if trace else None
    second = tool or other
    assert second
    with counting("checking step") as progress:
        comparison = run_comparison(Stepper, graph, second, settings, tolerance, a, progress)
    stepper = comparison.stepper
    mended = mend(comparison, comparison.at_fault) if mended_path and comparison.pairing else None
    _print(comparison, mended, in_json)
    written = []
    if mended_path and _is_worth_writing(comparison, mended):
        assert mended
        save(mended.graph, mended_path)
        written.append(mended_path)
    if trace and identity:
        write_trace(trace, stepper, identity, RULES, comparison=comparison)
        written.append(trace)
    if report:
        from onnxstep.report import write_report  # Graphviz is slow to import

        with atomic_file(report) as file:
            title = f"{a.name} → {b.name if b else tool}"
            file.write(write_report(stepper, title, comparison).encode())
        written.append(report)
    if written:
        (warn if in_json else say)(f"Wrote {', '.join(map(str, written))}")
    if comparison.verdict is Verdict.DIFFERS:
        raise typer.Exit(1)


def _second(path: Path) -> tuple[Graph | NoModel, list[Path]]:
    """The model, and the files in which it keeps weights."""
    files: list[Path] = []

    def load() -> Graph:
        graph, files[:] = load_with_data_files(path, lenient=True)
        return graph

    return opened(load), files


def _print(comparison: Comparison, mended: Mended | None, in_json: bool) -> None:
    if in_json:
        print(json.dumps(as_json(comparison, mended), indent=1))
    else:
        say("\n".join(comparison_text.lines(comparison)))
        if mended:
            say("\n".join(comparison_text.mended_lines(comparison, mended)))
    if (checker := comparison.stepper.checker) and checker.has_started:
        for warning in filter(None, [checker.baseline.problem, *checker.baseline.warnings]):
            warn(f"warning: {warning}")


def _is_worth_writing(comparison: Comparison, mended: Mended | None) -> bool:
    if mended is None:
        warn("There are no steps to undo, so no mended model was written.")
    elif not mended.runs:
        warn(f"The mended model was not written: {mended.outputs.reason}")
    return mended is not None and mended.runs
