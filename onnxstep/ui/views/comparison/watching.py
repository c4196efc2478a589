"""Compare through the tool that the server was started with, and again when its file is saved."""

from contextlib import suppress
from functools import partial

import streamlit as st

from engine.diff import Tool
from onnxstep.ui.state.comparing import Comparing, Draft
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.options import options
from onnxstep.ui.state.source import from_path
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.views.comparison import choosing
from onnxstep.ui.widgets import text

_WATCH_SECONDS = 1


def is_watched(model: OpenModel) -> bool:
    tool = options().through
    return bool(tool and model.comparison and model.comparison.through == tool.text)


@st.fragment(run_every=_WATCH_SECONDS)
def watch(tab: Tab) -> None:
    """For the Compare page, which shows the work that this starts."""
    if _starts_anew(tab) and not tab.is_drawing_page:
        st.rerun()


@st.fragment(run_every=_WATCH_SECONDS)
def watch_from_the_stepper(tab: Tab) -> None:
    draft = Draft.of(tab)
    _starts_anew(tab)
    if draft.work and draft.work.task.done():
        draft.finish()
        st.rerun()
    if draft.work:
        text.info(f"Comparing again: {draft.work.title}")
    elif draft.error:
        text.error(draft.error)


def _starts_anew(tab: Tab) -> bool:
    draft, tool, path = Draft.of(tab), options().through, options().model
    if not (tool and path) or draft.watched == (stamps := _stamps(tool)):
        return False
    if draft.work and not draft.work.task.done():
        return False
    draft.watched, draft.tool = stamps, tool.text
    a = draft.uploaded.get("A") or from_path(path)
    outdated = [each for each in tab.workspace.models if is_watched(each) and _is_as_made(each)]
    choosing.start(tab, partial(Comparing, tab, a, tool.text, draft.tolerance, outdated))
    return True


def _is_as_made(model: OpenModel) -> bool:
    """If so, a new comparison takes its place and no work is lost."""
    has_settings = model.undone or model.has_own_inputs or model.choice.equations or model.draft
    return bool(
        model.comparison and model.comparison.last is model.stepper.steps[-1] and not has_settings
    )


def _stamps(tool: Tool) -> object:
    """Of the file and of its neighbours, which it may import."""
    files = (each for file in tool.files for each in file.parent.glob("*.py"))
    stamps = {}
    for file in files:
        with suppress(OSError):  # an editor may save by renaming
            stamps[file] = file.stat().st_mtime_ns
    return stamps
