"""A comparison that is being made in the background. It becomes a model in the list."""

from __future__ import annotations

from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from engine import BadInput, InputSettings, Stepper
from engine.diff import Comparison, Finding, Mended, Tool, mend, opened
from engine.files import parse_file
from onnxstep.drivers import run_comparison
from onnxstep.samples import PAIRS
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.registry import REGISTRY
from onnxstep.ui.state.source import Source, from_path
from onnxstep.ui.state.tab import Tab


class _Cancelled(Exception):
    pass


class Comparing:
    """`b` is the second model, or the name of the tool that makes it."""

    def __init__(
        self, tab: Tab, a: Source, b: Source | str, tolerance: float | None = None
    ) -> None:
        self.title = f"{a.name} → {b if isinstance(b, str) else b.name}"
        self.done, self.total = 0, 0  # steps
        self.is_cancelled = False
        self.error = ""
        self.inputs = tab.model.stepper.inputs if a is tab.model.source else InputSettings()
        work = partial(self._work, tab, a, b, tolerance)
        self.task = tab.model.commands.start(f"comparison {id(self)}", work)

    @classmethod
    def of_sample(cls, tab: Tab, name: str) -> Comparing:
        if name not in PAIRS:
            raise BadInput(f'There is no pair "{name}". The pairs are: {", ".join(PAIRS)}.')
        _, a, b = PAIRS[name]
        return cls(tab, from_path(a), b if isinstance(b, str) else from_path(b))

    @property
    def is_running(self) -> bool:
        return not (self.task.done() or self.is_cancelled)

    def cancel(self) -> None:
        self.is_cancelled = True

    def _work(self, tab: Tab, a: Source, b: Source | str, tolerance: float | None) -> None:
        try:
            comparison = self._compare(a, b, tolerance)
            self._note(self.done, self.total)
        except _Cancelled:
            return
        except BadInput as error:
            self.error = str(error)
            return
        remark = f"through {b}" if isinstance(b, str) else f"against {b.name}"
        model = OpenModel(comparison.stepper, replace(a, opset=None, link=(), remark=remark))
        model.comparison, model.is_example = comparison, True
        tab.open(model)

    def _compare(self, a: Source, b: Source | str, tolerance: float | None) -> Comparison:
        REGISTRY.make_room(2 * sum(map(len, a.uploads.values())))
        graph = a.load()
        file: Path | bytes | None = a.path
        if isinstance(b, str) and len(a.uploads) == 1:
            file = parse_file(a.name, a.uploads[a.name][:])
        other = Tool.named(b) if isinstance(b, str) else opened(partial(b.load, lenient=True))
        return run_comparison(Stepper, graph, other, self.inputs, tolerance, file, self._note)

    def _note(self, done: int, total: int) -> None:
        if self.is_cancelled:
            raise _Cancelled
        self.total, self.done = total, done


@dataclass
class Draft:
    """What a browser has on the Compare page before there is a result. It outlasts a reload."""

    uploaded: dict[str, Source] = field(default_factory=dict)  # "A" and "B"
    work: Comparing | None = None
    error: str = ""

    @staticmethod
    def of(tab: Tab) -> Draft:
        draft: Draft = tab.workspace.kept.setdefault("comparison", Draft())
        return draft


def mending(model: OpenModel, undone: Collection[Finding]) -> Future[Mended]:
    """Only the last choice is kept, as each holds a whole graph."""
    comparison, key = model.comparison, frozenset(undone)
    assert comparison
    last: dict[frozenset[Finding], Future[Mended]] = model.keep("mended", dict)
    if key not in last:
        last.clear()
        last[key] = model.commands.start(f"mend {hash(key)}", partial(mend, comparison, key))
    return last[key]
