"""`onnxstep diff`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from engine import BadInput, InputSettings, Stepper, Verdict, save
from engine.check import parse_shape, read_inputs
from engine.costs import Measurement, NotTimed
from engine.diff import Comparison, NoModel, against_expected, opened, tool_for
from engine.files import atomic_file, load_with_data_files, require_apart
from engine.mending import Answer, Budget, Search
from engine.model import Graph
from engine.runtime import POOL
from engine.trace import identify, write_trace
from onnxstep.cli.options import Inputs, Measure, Threads
from onnxstep.cli.progress import phases
from onnxstep.drivers import cheap_effects, finish_comparison, run_comparison, time_comparison
from onnxstep.wording.accuracy import GUESSED, findings_json, findings_lines
from onnxstep.wording.terminal import say, warn
from onnxstep.wording.timing import measurement_lines, time_as_json
from rules.catalogue import RULES

_TOOLS = (
    "Make B with onnxruntime[:basic|extended|all|transformers], onnxslim, onnxsim, onnxscript, "
    "onnxoptimizer, float16, int8, int8:static, int4, opset:N, or your own FILE.py:NAME."
)


def diff(
    a: Annotated[Path, typer.Argument(metavar="A", help="The model before.")],
    b: Annotated[Path | None, typer.Argument(metavar="[B]", help="The model after.")] = None,
    through: Annotated[str | None, typer.Option(metavar="TOOL", help=_TOOLS)] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on anything unchecked.")] = False,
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
        typer.Option("--mend", metavar="OUT", help="Write B with the cheapest steps undone."),
    ] = None,
    budget_text: Annotated[
        str | None,
        typer.Option(
            "--budget", metavar="E", help="For --mend: 0.05 relative error, or top1=0.99."
        ),
    ] = None,
    expected_files: Annotated[
        list[Path] | None,
        typer.Option(
            "--expected",
            metavar="F.npz",
            help="The source framework's outputs, one file for each --inputs.",
        ),
    ] = None,
    measure: Measure = False,
    threads: Threads = 1,
) -> None:
    """Step through what another tool did to a model, and find the step that broke it."""
    if (b is None) == (through is None):
        raise BadInput("Give either a second model or --through TOOL.")
    tool = tool_for(through) if through is not None else None
    budget = None if budget_text is None else Budget.of(budget_text)
    expected_outputs = read_inputs(expected_files or [])
    POOL.warm_up()
    shapes = dict(map(parse_shape, input_shapes or []))
    settings = InputSettings(shapes=shapes).with_files(inputs or [])
    graph, data_files = load_with_data_files(a)
    other, more_files = _second(b) if b else (None, [])
    kept = dict.fromkeys([*data_files, *more_files], "a model's weights")
    kept |= dict.fromkeys([*(inputs or []), *(expected_files or [])], "inputs")
    kept |= dict.fromkeys(filter(None, (a, b)), "a model")
    kept |= dict.fromkeys(tool.files if tool else (), "the file of your pass")
    require_apart(filter(None, (mended_path, trace, report)), kept)
    identity = identify(graph, a.name) if trace else None
    second = tool or other
    assert second
    with phases("pairing the two models") as progress:
        comparison = run_comparison(Stepper, graph, second, settings, tolerance, a, progress)
        finish_comparison(comparison, progress)
    stepper = comparison.stepper
    expected = against_expected(comparison, expected_outputs)
    answer = _search(comparison, budget) if (mended_path or budget) and comparison.pairing else None
    effects = (answer and answer.search.effects) or cheap_effects(comparison)
    measured = _timed(comparison, threads) if measure else None
    if in_json:
        time = {"time": time_as_json(measured)} if measured else {}
        print(json.dumps(findings_json(comparison, effects, expected, answer) | time, indent=1))
    else:
        say("\n".join(findings_lines(comparison, effects, expected, answer)))
    if (checker := stepper.checker) and checker.has_started:
        for warning in filter(None, [checker.baseline.problem, *checker.baseline.warnings]):
            warn(f"warning: {warning}")
    written = []
    if mended_path and (reason := _why_not_written(answer)):
        warn(f"No mended model was written: {reason}")
    elif mended_path and answer:
        save(answer.mended.graph, mended_path)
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
    if measured and not in_json:
        say("\n".join(measurement_lines(measured)))
    is_wrong = not (answer and answer.is_met) if budget else comparison.verdict is Verdict.DIFFERS
    if strict and comparison.verdict is not Verdict.DIFFERS and comparison.fails(strict):
        warn("--strict fails it, since not everything is checked.")
        is_wrong = True
    if is_wrong or (expected and expected.a.differs):
        raise typer.Exit(1)


def _timed(comparison: Comparison, threads: int) -> Measurement | None:
    try:
        return time_comparison(comparison, threads)
    except NotTimed as error:
        warn(f"warning: nothing was measured. {error}")
        return None


def _second(path: Path) -> tuple[Graph | NoModel, list[Path]]:
    """The model, and the files in which it keeps weights."""
    files: list[Path] = []

    def load() -> Graph:
        graph, files[:] = load_with_data_files(path, lenient=True)
        return graph

    return opened(load), files


def _search(comparison: Comparison, budget: Budget | None) -> Answer:
    search = Search(comparison, budget)
    if search.is_guessed and (comparison.is_lossy or budget):
        warn(f"warning: {GUESSED} Give real ones with --inputs.")
    try:
        with phases() as watch:
            search.run(watch)
    except KeyboardInterrupt:
        warn("Stopped. This is the best model so far.")
    return search.answer()


def _why_not_written(answer: Answer | None) -> str:
    if answer is None:
        return "there are no steps to undo."
    if not answer.mended.runs:
        return answer.mended.outputs.reason
    return "" if answer.is_met or answer.mended.undone else "none that was tried is better than B."
