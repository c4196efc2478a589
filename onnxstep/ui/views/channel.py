"""The line between the stepper view's script and an open model: commands in, frames out.

It does not go through Streamlit, whose page renders every widget several times for each click.
"""

from __future__ import annotations

import itertools
import secrets
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from engine.draw import HALF_PAGE, Pane
from engine.stepping import Reason
from onnxstep.ui.state import link
from onnxstep.ui.state.diagnosing import diagnosis_of
from onnxstep.ui.state.notice import Notice
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.preparing import baseline_of, prepare_beyond
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.views import frames
from onnxstep.wording.terminal import printable

_QUICK_RUN_SECONDS = 0.3
_MOST_NEW_STEPS = 100  # for one command; a held key sends the next one soon enough
_IGNORE_THE_SELECTION = ("Why it fired", "Output diff", "Rule", "Costs")

_by_token: WeakValueDictionary[str, Channel] = WeakValueDictionary()


@dataclass(eq=False)
class Channel:
    """From one tab to one model. Only that tab knows the token."""

    tab: Tab
    model: OpenModel
    is_main: bool = True  # on the stepper page, whose address it writes
    pane: Pane = HALF_PAGE  # the size that pictures are typeset for
    most: int | None = None  # the last step that may be reached

    def __post_init__(self) -> None:
        self.token = secrets.token_urlsafe()
        self._serials = itertools.count()
        _by_token[self.token] = self

    @property
    def is_on_screen(self) -> bool:
        tab, model = self.tab, self.model
        return not model.is_closed and (not self.is_main or (tab.model is model and not tab.waking))

    def obey(self, kind: str, number: int, address: link.Address) -> None:
        """`number` is the step to go to or run from, or a node to "select". A "poll" only asks."""
        tab, model = self.tab, self.model
        if kind != "poll":
            tab.browser_is_ahead, tab.notice = True, None
        if kind in ("step", "jump") and not model.running:
            with model.turn():
                self._move(number, is_jump=kind == "jump")
        elif kind == "select":
            model.selected_node = number
            if tab.panel in _IGNORE_THE_SELECTION:
                tab.show_panel("Node")
        elif kind == "skip" and model.notice and model.notice.fault:
            model.skip(model.notice.fault)
        elif kind in ("run", "group") and number != self.most and not model.running:
            with model.turn():
                self._move(number, is_jump=True)  # another tab may have moved the model
                model.start_run(self.most and self.most - number, skips_repeats=kind == "group")
        elif kind == "stop":
            model.stop_run()
        elif kind == "navigate" and self.is_main:
            link.follow(tab, address)
        if kind in ("run", "group", "stop") and model.run:
            model.commands.arrives(model.run.task, _QUICK_RUN_SECONDS)

    def catch_up(self) -> None:
        """After a run, the overview says more than the reasons of its last step."""
        tab, model, was_running = self.tab, self.model, self.model.running
        model.catch_up()
        stop = model.run.stop if was_running and not model.running and model.run else None
        if stop and stop.reason is Reason.NOTHING_LEFT and tab.panel == "Why it fired":
            tab.show_panel("Overview")

    def news(self) -> dict[str, Any]:
        """All that the view shows. Of two, the one with the higher serial is the later."""
        tab, model, serial = self.tab, self.model, next(self._serials)
        self.catch_up()
        if running := model.running:
            step = model.stepper.current
            frame, neighbours, address = frames.running_frame(model), [], None
        else:
            with model.turn() as stepper:
                step, frame = stepper.current, frames.current_frame(model, self.pane)
                neighbours = frames.neighbouring_frames(model, self.pane)
                address = link.address_of(tab, model) if self.is_main else None
        notice = tab.notice or model.notice or _why_unchecked(model) or _why_not_kept(model)
        if self.is_main:
            diagnosis_of(model)  # so that the browser expects it
        return {
            "token": self.token,
            "serial": serial,
            "tab": tab.id,
            "model": model.id,
            "address": address,
            "stepId": step.id,
            "frame": frame,
            "neighbours": neighbours,
            "running": running,
            "nothingLeft": model.stepper.agenda.is_exhausted,
            "notice": printable(notice.text) if notice else "",
            "noticeKind": notice.kind if notice else "",
            "canSkip": bool(notice and notice.fault),
            "most": self.most,
            "selected": model.selected_node,
            "unsettled": not running and (tab.browser_is_ahead or tab.needs_redraw(model)),
            "expecting": model.commands.is_awaited,
        }

    def _move(self, wanted: int, is_jump: bool) -> None:
        stepper = self.model.stepper
        here, reach = stepper.current.number, len(stepper.steps) + _MOST_NEW_STEPS
        wanted = min(wanted, reach if self.most is None else self.most)
        if wanted != here:
            self.model.go_to_number(wanted, redo_any=is_jump)
            if not is_jump:
                prepare_beyond(self.model, wanted - here, self.pane)


def answer(token: str, kind: str, number: int, address: link.Address) -> dict[str, Any] | None:
    """None if the command is meant for a model that is no longer on screen."""
    if not ((channel := _by_token.get(token)) and channel.is_on_screen):
        return None
    channel.obey(kind, number, address)
    return channel.news() if channel.is_on_screen else None


def _why_unchecked(model: OpenModel) -> Notice | None:
    baseline = baseline_of(model)
    if baseline and baseline.problem:
        return Notice("warning", f"{baseline.problem.rstrip('.')}. Stepping works all the same.")
    return None


def _why_not_kept(model: OpenModel) -> Notice | None:
    if not model.not_kept:
        return None
    advice = "Nothing is lost while the server runs. Make room, or save a trace."
    return Notice("warning", f"Your latest work is not kept on disk. {model.not_kept} {advice}")
