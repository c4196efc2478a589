"""Run another tool on a model, in a worker, and open what it makes."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from engine import limits
from engine.errors import BadInput, InvalidGraph, brief
from engine.files import (
    TEXT_SUFFIXES,
    convert_opset,
    data_files_of,
    load,
    naming_errors,
    needs_external_data,
    save,
    with_its_data,
)
from engine.model import Graph
from engine.pattern import nearest
from engine.runtime import plain
from engine.workers import Worker, WorkerError, WorkerLost

EXTRAS = ("onnxslim", "onnxsim", "onnxscript", "onnxoptimizer")
LEVELS = {"basic": "ORT_ENABLE_BASIC", "extended": "ORT_ENABLE_EXTENDED", "all": "ORT_ENABLE_ALL"}
TOOLS = (
    "onnxruntime",
    *(f"onnxruntime:{level}" for level in LEVELS),
    "onnxruntime:transformers",
    *EXTRAS,
    "float16",
    "int8",
    "int8:static",
    "int4",
)

_FUNCTIONS = Path(__file__).with_name("functions.py")
_SPARE_BYTES = 2**20


class NoModel(NamedTuple):
    """There is no B to step through, and that is the finding."""

    reason: str


def opened(load_b: Callable[[], Graph]) -> Graph | NoModel:
    """That B's nodes form no graph is a finding. That it is no model at all is bad input."""
    try:
        return load_b()
    except InvalidGraph as error:
        return NoModel(f"B is invalid: {error}")


@dataclass(frozen=True)
class Tool:
    name: str
    option: str = ""  # onnxruntime's level, the opset, or `static`

    @classmethod
    def named(cls, text: str) -> Tool:
        """Raises BadInput if there is no such tool, or if it is not installed."""
        name, _, option = text.partition(":")
        if not (text in TOOLS or (name == "opset" and option.isdecimal())):
            choices = f"Choose from {', '.join(TOOLS)} and opset:N."
            raise BadInput(f'There is no tool "{text}".{nearest(text, TOOLS)} {choices}')
        if name in EXTRAS and find_spec(name) is None:
            raise BadInput(f"{name} is not installed. Install it with: pip install {name}")
        if name == "onnxruntime":
            return cls(text) if option == "transformers" else cls(name, option or "all")
        return cls(name, option)

    @property
    def text(self) -> str:
        """What names it on the command line."""
        return f"{self.name}:{self.option}" if self.option else self.name

    @property
    def files(self) -> list[Path]:
        """The user's own, from which it comes."""
        return []

    @property
    def is_calibrated(self) -> bool:
        return self.option == "static"

    @property
    def has_passes(self) -> bool:
        """Whether they can be switched off one by one."""
        return self.name == "onnxruntime"

    def __str__(self) -> str:
        return "onnx's version converter" if self.name == "opset" else self.name


def _as_tools_read_it(file: Path, is_large: bool) -> Path | bytes | None:
    """They refuse links, and onnxruntime leaves external data where its result cannot find it."""
    data_files = data_files_of(file)
    is_text = file.suffix.lower() in TEXT_SUFFIXES
    if not is_large:
        return with_its_data(file) if data_files or is_text else file
    is_linked = any(each.is_symlink() or each.stat().st_nlink > 1 for each in (file, *data_files))
    return None if is_linked or is_text else file


class ToolRun:
    """A tool at work on one model. Its files are in `folder`."""

    def __init__(self, tool: Tool, graph: Graph, file: Path | bytes | None, folder: Path) -> None:
        self.tool, self.graph, self.folder = tool, graph, folder
        self.is_large = needs_external_data(graph)
        self._worker: Worker | None = None
        self._runs = 0
        if isinstance(file, Path):
            file = _as_tools_read_it(file, self.is_large)
        self.source = file if isinstance(file, Path) else folder / "a.onnx"
        if isinstance(file, bytes):
            with naming_errors(folder):
                self.source.write_bytes(file)
        elif file is None and tool.name != "opset":
            save(graph, self.source)

    def make(
        self, disabled: Collection[str] = (), calibration: Sequence[Mapping[str, Any]] = ()
    ) -> Graph | NoModel:
        """`disabled` are passes of onnxruntime."""
        if self.tool.name == "opset":
            return convert_opset(self.graph, int(self.tool.option), as_it_is=True)
        if self.tool.name == "onnxruntime":
            target, _, error = self.optimize(disabled)
            if error:
                return NoModel(f"onnxruntime cannot load the model that it has optimised: {error}")
        else:
            target = self._new_file()
            try:
                self.call(
                    "transform",
                    self.tool.name,
                    str(self.source),
                    str(target),
                    self.is_large,
                    calibration,
                )
            except WorkerError as error:
                self._require_room(target)
                what = str(error) if isinstance(error, WorkerLost) else f"raised {brief(error)}"
                raise BadInput(f"{self.tool} made no model: it {what}") from error
        try:
            return opened(lambda: load(target, lenient=True))
        finally:
            target.unlink()

    def optimize(
        self, disabled: Collection[str], level: str = "", source: bytes | None = None
    ) -> tuple[Path, dict[str, bool], str]:
        """onnxruntime's result, its passes with whether they changed anything, and its error."""
        target, level = self._new_file(), level or LEVELS[self.tool.option]
        arguments = (source or str(self.source), str(target), level, list(disabled), self.is_large)
        try:
            passes, error = self.call("optimize_with_onnxruntime", *arguments)
        except WorkerError as failure:
            passes, error = {}, f"it {failure}" if isinstance(failure, WorkerLost) else str(failure)
        if error:
            self._require_room(target)
        return target, passes, error and plain(error)

    def _require_room(self, target: Path) -> None:
        """Tools report a full disk as they do a fault of the model, so the disk is tried."""
        with naming_errors(self.folder), target.open("ab") as file:
            file.write(bytes(_SPARE_BYTES))

    def call(self, function: str, *arguments: Any) -> Any:
        if self._worker is None or not self._worker.alive:
            self._worker = Worker(_FUNCTIONS)
        return self._worker.call(function, *arguments, seconds=limits.TOOL_SECONDS)

    def close(self) -> None:
        if self._worker:
            self._worker.stop()

    def _new_file(self) -> Path:
        self._runs += 1
        return self.folder / f"b{self._runs}.onnx"


@contextmanager
def running(tool: Tool, graph: Graph, file: Path | bytes | None) -> Iterator[ToolRun]:
    """`file` is the model as the user has it, if that is one binary file or lies on the disk.

    A tool may treat it otherwise than our own saving of `graph`, which drops stated shapes.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        run = ToolRun(tool, graph, file, Path(folder))
        try:
            yield run
        finally:
            run.close()
