"""The model as it is at this step, and the picture on screen. Each is made on the click."""

import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

import streamlit as st

from engine import Stepper, save
from engine.files import needs_external_data, to_bytes
from engine.model import Graph
from engine.stepping import Step
from ui import text
from ui.state.background import Background
from ui.state.session import Session
from ui.state.shown import shown_picture
from ui.views.report_button import report_button
from ui.widgets.download import download_button

TITLE = "Download"
ORDER = 30

_Place = Callable[[], AbstractContextManager[Graph]]


def render(session: Session) -> None:
    stepper = session.stepper
    stem = f"{Path(session.name).stem}_step{stepper.current.number}"
    button = partial(download_button, width="stretch")
    label = f"Model at step {stepper.current.number:,}"
    here = partial(_graph_at, session.background, stepper, stepper.current)
    if needs_external_data(stepper.graph):
        button(label, partial(_zipped, here, stem), f"{stem}.zip", "application/zip")
        text.caption("Its weights are external data, so it comes as a zip of two files.")
    else:
        button(label, partial(_model, here), f"{stem}.onnx", "application/octet-stream")
    picture = shown_picture(session)
    with st.container(horizontal=True, wrap=False):
        button("Picture: SVG", lambda: picture.svg, f"{stem}.svg", "image/svg+xml")
        button("DOT", lambda: picture.dot, f"{stem}.dot", "text/vnd.graphviz")
    report_button(session)


@contextmanager
def _graph_at(background: Background, stepper: Stepper, step: Step) -> Iterator[Graph]:
    """The step that the button names, although a run may have gone on since."""
    with background.hold(), stepper.visiting(step):
        yield stepper.graph


def _model(here: _Place) -> bytes:
    with here() as graph:
        return to_bytes(graph)


def _zipped(here: _Place, stem: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as result:
        with here() as graph:
            save(graph, Path(folder, f"{stem}.onnx"))
        with zipfile.ZipFile(result, "w") as archive:
            for path in sorted(Path(folder).iterdir()):
                archive.write(path, path.name)
        result.seek(0)
        return result.read()
