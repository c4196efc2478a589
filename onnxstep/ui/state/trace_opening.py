"""A trace whose steps are being taken and checked again, in the background."""

from __future__ import annotations

from dataclasses import replace

from engine import BadInput
from engine.trace import Replayed, parse_trace
from onnxstep.markup.elements import count
from onnxstep.ui.state.notice import Notice
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.registry import REGISTRY
from onnxstep.ui.state.tab import Tab
from onnxstep.ui.state.traces import problems_of, reopened


class _Cancelled(Exception):
    pass


class TraceOpening:
    """The trace becomes another model in the list, so the open history stays as it is."""

    def __init__(self, tab: Tab, model: OpenModel, name: str, content: bytes) -> None:
        self.name = name
        self.done, self.total = 0, 0  # steps
        self.is_cancelled = False
        self.task = model.commands.start(
            f"trace {id(self)}", lambda: self._work(tab, model, content)
        )
        model.commands.expect(self.task)

    def cancel(self) -> None:
        self.is_cancelled = True

    def _work(self, tab: Tab, model: OpenModel, content: bytes) -> None:
        try:
            opened = self._open(model, content)
        except _Cancelled:
            return
        except BadInput as error:
            tab.tell(Notice("error", str(error)))
            return
        tab.workspace.add(opened)
        if tab.model is model:
            tab.show(opened)

    def _open(self, model: OpenModel, content: bytes) -> OpenModel:
        trace = parse_trace(content, self.name)
        REGISTRY.make_room(model.stepper.original.loaded_bytes + len(content))
        source = replace(model.source, opset=trace.opset, link=(), remark=f"from {self.name}")
        opened, replayed = reopened(trace, source, model.choice.given, self._note)
        opened.notice = self._notice(replayed, problems_of(trace, replayed))
        return opened

    def _note(self, done: int, total: int) -> None:
        if self.is_cancelled:
            raise _Cancelled
        self.total, self.done = total, done

    def _notice(self, replayed: Replayed, problems: list[str]) -> Notice:
        steps = count(len(replayed.stepper.steps) - 1, "step")
        words = [f"Opened {self.name}: {steps}, checked again."]
        if replayed.same_bytes:
            words.append("The result is the same bytes as when it was saved.")
        return Notice("warning" if problems else "success", " ".join([*words, *problems]))
