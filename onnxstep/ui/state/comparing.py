"""A comparison that is being made in the background. It becomes a model in the list."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from engine import BadInput, InputSettings, Stepper
from engine.check import read_file
from engine.diff import Comparison, opened
from engine.files import MissingData, parse_file
from onnxstep.drivers import finish_comparison, run_comparison
from onnxstep.samples import PAIRS
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.options import options, tool_named
from onnxstep.ui.state.progress import Progress, Stopped
from onnxstep.ui.state.registry import REGISTRY
from onnxstep.ui.state.source import OnlyData, Source, from_path, from_uploads
from onnxstep.ui.state.tab import Tab


class Comparing:
    """`b` is the second model, or the name of the tool that makes it. `outdated` are closed."""

    def __init__(
        self,
        tab: Tab,
        a: Source,
        b: Source | str,
        tolerance: float | None = None,
        outdated: Sequence[OpenModel] = (),
        inputs: InputSettings | None = None,
    ) -> None:
        self.title = f"{a.name} → {b if isinstance(b, str) else b.name}"
        self.progress = Progress()
        self.error, self._page = "", tab.page
        given = options().inputs if a.path and a.path == options().model else InputSettings()
        self.inputs = inputs or (tab.model.stepper.inputs if a is tab.model.source else given)
        self._outdated = outdated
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
        return not (self.task.done() or self.progress.is_stopped)

    def _work(self, tab: Tab, a: Source, b: Source | str, tolerance: float | None) -> None:
        try:
            comparison = self._compare(a, b, tolerance)
            finish_comparison(comparison, self.progress.note)
            if self.progress.is_stopped:
                return
        except Stopped:
            return
        except BadInput as error:
            self.error = str(error)
            return
        remark = f"through {b}" if isinstance(b, str) else f"against {b.name}"
        model = OpenModel(comparison.stepper, replace(a, opset=None, link=(), remark=remark))
        model.comparison, model.is_example = comparison, True
        for each in self._outdated:
            tab.close(each)
        tab.workspace.add(model)
        if tab.page == self._page:  # elsewhere, the user is at work on another model
            tab.show(model)

    def _compare(self, a: Source, b: Source | str, tolerance: float | None) -> Comparison:
        REGISTRY.make_room(2 * sum(map(len, a.uploads.values())))
        graph = a.load()
        file: Path | bytes | None = a.path
        if isinstance(b, str) and len(a.uploads) == 1:
            file = parse_file(a.name, a.uploads[a.name][:])
        other = tool_named(b) if isinstance(b, str) else opened(partial(b.load, lenient=True))
        return run_comparison(
            Stepper, graph, other, self.inputs, tolerance, file, self.progress.note
        )


@dataclass
class Draft:
    """What a browser has on the Compare page before there is a result. It outlasts a reload."""

    uploaded: dict[str, Source] = field(default_factory=dict)  # "A" and "B"
    waiting: dict[str, Mapping[str, Any]] = field(default_factory=dict)  # for their other files
    tool: str | None = None  # in place of B
    tolerance: float | None = None
    inputs: InputSettings | None = None  # uploaded, from the files in `input_names`
    input_names: tuple[str, ...] = ()
    work: Comparing | None = None
    error: str = ""
    watched: object = None  # the state of the `--through` files when they were last compared

    def finish(self) -> None:
        """Take note of work that has ended."""
        if work := self.work:
            self.work, self.error = None, work.error
            work.task.result()

    def take(self, side: str, files: Mapping[str, Any]) -> None:
        """A model and its external data may come one after the other, in either order."""
        self.error = ""
        try:
            source = from_uploads(files, self.waiting.pop(side, {}))
            files = source.uploads
            opened(partial(source.load, lenient=True))
            self.uploaded[side] = source
        except BadInput as error:
            self.error = f"The upload for {side} was not opened. {error}"
            if isinstance(error, MissingData | OnlyData):
                self.waiting[side] = files

    def take_inputs(self, files: Mapping[str, Any]) -> None:
        """Each file is one set of inputs. No files clear them."""
        try:
            sets = [read_file(BytesIO(content[:]), name) for name, content in files.items()]
        except BadInput as error:
            self.error = f"The inputs were not opened. {error}"
            return
        self.inputs = InputSettings().with_arrays(sets) if sets else None
        self.input_names, self.error = tuple(files), ""

    def clear(self, side: str) -> None:
        self.uploaded.pop(side, None)
        self.error = ""

    @staticmethod
    def of(tab: Tab) -> Draft:
        draft: Draft = tab.workspace.kept.setdefault("comparison", Draft())
        return draft


def last_comparison(tab: Tab) -> OpenModel | None:
    compared = (each for each in tab.workspace.models if each.comparison)
    return max(compared, key=lambda each: max(each.opened_at, each.shown_at), default=None)
