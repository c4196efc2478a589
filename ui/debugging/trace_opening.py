"""A trace whose steps are being taken and checked again, in the background."""

from __future__ import annotations

from dataclasses import replace

from engine import BadInput
from engine.trace import Replayed, Trace, parse_trace, replay
from rules.catalogue import RULES
from ui import text
from ui.state.running import Notice
from ui.state.session import Session

_PROBLEMS_SHOWN = 3


class _CalledOff(Exception):
    pass


class TraceOpening:
    """The history is rebuilt on a fresh graph, so the open one stays usable until `finish`."""

    def __init__(self, session: Session, name: str, content: bytes) -> None:
        self.name = name
        self.done, self.total = 0, 0  # steps
        self._is_cancelled = False
        self._source, self._background = session.source, session.background
        self._rules = [*session.file_rules, *session.given_rules]
        self.task = self._background.start(f"trace {id(self)}", lambda: self._work(content))

    def cancel(self) -> None:
        self._is_cancelled = True

    @property
    def is_called_off(self) -> bool:
        """By the user, or because another model was opened."""
        return self._is_cancelled or self._background.is_closed

    def finish(self, session: Session) -> None:
        """Once `task` is done: show the history, or say why there is none."""
        session.changed()
        try:
            trace, replayed = self.task.result()
        except BadInput as error:
            session.notice = Notice("error", str(error))
            return
        if trace.editor:
            session.equations, session.equation_rules = trace.editor, replayed.editor_rules
        session.replace_history(replayed.stepper, replace(self._source, opset=trace.opset))
        session.notice = self._notice(replayed)

    def _work(self, content: bytes) -> tuple[Trace, Replayed]:
        trace = parse_trace(content, self.name)
        graph = replace(self._source, opset=None).load()
        return trace, replay(graph, trace, RULES, self._rules, on_step=self._note)

    def _note(self, done: int, total: int) -> None:
        if self.is_called_off:
            raise _CalledOff
        self.total, self.done = total, done

    def _notice(self, replayed: Replayed) -> Notice:
        steps = text.count(len(replayed.stepper.steps) - 1, "step")
        words = [f"Opened {self.name}: {steps}, checked again."]
        if replayed.same_bytes:
            words.append("The result is the same bytes as when it was saved.")
        problems = replayed.problems[-_PROBLEMS_SHOWN:]
        return Notice("warning" if problems else "success", " ".join([*words, *problems]))
