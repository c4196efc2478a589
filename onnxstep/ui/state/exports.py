"""The files that can be downloaded. Two tabs may show two steps, so each names its own."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from engine import BadInput, Stepper, save
from engine.model import Graph
from engine.reproduction import reproduction
from engine.stepping import Step
from engine.trace import NO_PATCHES, record, trace_bytes
from onnxstep import report
from onnxstep.ui.state.notice import Notice
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.shown import picture_at
from onnxstep.ui.state.traces import settings_of, start_of
from onnxstep.ui.widgets.download import written
from rules.catalogue import RULES


@contextmanager
def _turn(model: OpenModel) -> Iterator[Stepper]:
    with model.turn() as stepper:
        if model.is_closed:
            raise BadInput(f"{model.title} has been closed in another tab. Reload this page.")
        yield stepper


def _step(stepper: Stepper, id: int) -> Step:
    if id >= len(stepper.steps):
        raise BadInput("This page is out of date. Reload it.")
    return stepper.steps[id]


def write_model(model: OpenModel, step_id: int, folder: Path) -> Path:
    with _turn(model) as stepper:
        graph = stepper.graph_at(step := _step(stepper, step_id))
    return write_graph(graph, folder / f"{_stem_at(model, step)}.onnx")


def write_graph(graph: Graph, path: Path) -> Path:
    """With external data, a zip of both files."""
    save(graph, path)
    if len(parts := sorted(path.parent.iterdir())) == 1:
        return path
    with zipfile.ZipFile(path.with_suffix(".zip"), "w") as archive:
        for part in parts:
            archive.write(part, part.name)
            part.unlink()
    return path.with_suffix(".zip")


def write_picture(model: OpenModel, form: str, step_id: int, folder: Path) -> Path:
    with _turn(model) as stepper:
        picture = picture_at(model, step := _step(stepper, step_id))
    name = f"{_stem_at(model, step)}.{form}"
    return written(folder / name, picture.svg if form == "svg" else picture.dot)


def write_report(model: OpenModel, step_id: int, folder: Path) -> Path:
    with _turn(model) as stepper:
        if _step(stepper, step_id) not in (timeline := stepper.timeline()):
            raise BadInput("Another tab has gone to another branch. Pick yours under History.")
        name = f"{stem(model)}{_branch(timeline[-1])}_report.html"
        return written(folder / name, report.write_report(stepper, model.title, model.comparison))


def write_reproduction(model: OpenModel, step: Step, folder: Path) -> Path:
    with _turn(model) as stepper:
        name = f"{_stem_at(model, step)}_reproduction.zip"
        return written(folder / name, reproduction(stepper, step))


def write_trace(model: OpenModel, folder: Path) -> Path:
    identity, opset = start_of(model)
    with _turn(model) as stepper:
        trace = record(stepper, identity, RULES, opset, settings_of(model))
    if not trace.holds_patches:
        model.tell(Notice("warning", NO_PATCHES))
    return written(folder / f"{stem(model)}.trace.json", trace_bytes(trace))


def stem(model: OpenModel) -> str:
    """Like the title, it tells two open copies of one model apart."""
    name = model.source.name
    words = PurePath(name).stem + model.title.removeprefix(name)
    return re.sub(r"[^\w.-]+", "_", words)[-120:].strip("_.") or "model"


def _stem_at(model: OpenModel, step: Step) -> str:
    return f"{stem(model)}{_branch(step)}_step{step.number}"


def _branch(step: Step) -> str:
    """Empty on the first branch. Any other goes by the id of the step with which it starts."""
    starts = [each for each in step.path() if each.parent and each.parent.children[0] is not each]
    return f"_branch{starts[-1].id}" if starts else ""
