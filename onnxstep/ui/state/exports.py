"""The files that can be downloaded. Each is of the step that is current when it is asked for."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path, PurePath

from engine import save
from engine.model import Graph
from engine.reproduction import reproduction
from engine.stepping import Step
from engine.trace import NO_PATCHES, identify, record, trace_bytes
from onnxstep import report
from onnxstep.ui.state.notice import Notice
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.shown import shown_picture
from onnxstep.ui.widgets.download import written
from rules.catalogue import RULES


def write_model(model: OpenModel, folder: Path) -> Path:
    with model.turn() as stepper:
        graph, path = stepper.graph.fork(), folder / f"{_stem_at(model, stepper.current)}.onnx"
    return write_graph(graph, path)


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


def write_picture(model: OpenModel, form: str, folder: Path) -> Path:
    with model.turn() as stepper:
        picture, name = shown_picture(model), _stem_at(model, stepper.current)
    return written(folder / f"{name}.{form}", picture.svg if form == "svg" else picture.dot)


def write_report(model: OpenModel, folder: Path) -> Path:
    with model.turn() as stepper:
        name = f"{stem(model)}{_branch(stepper.timeline()[-1])}_report.html"
        return written(folder / name, report.write_report(stepper, model.title))


def write_reproduction(model: OpenModel, step: Step, folder: Path) -> Path:
    with model.turn() as stepper:
        name = f"{_stem_at(model, step)}_reproduction.zip"
        return written(folder / name, reproduction(stepper, step))


def write_trace(model: OpenModel, folder: Path) -> Path:
    source = model.source
    opset = source.opset if model.stepper.original.converted_from else None  # else it is in steps
    original = model.stepper.original if opset is None else source.load()
    identity = model.keep("identity", lambda: identify(original, source.name))
    with model.turn() as stepper:
        trace = record(stepper, identity, RULES, opset, model.choice.equations, model.breakpoints)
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
