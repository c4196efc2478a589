"""The user's own passes: run them, and find which of them made each step."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine import limits
from engine.diff.steps.patches import Made
from engine.diff.tools import own_functions
from engine.diff.tools.running import NoModel, Tool, ToolRun, opened
from engine.errors import BadInput, brief
from engine.files import load
from engine.model import Graph, Node, stated_attributes
from engine.workers import Worker, WorkerError, WorkerLost

_Look = tuple[Hashable, Hashable]  # a node without the names of its inputs, and those names


@dataclass(frozen=True)
class OwnTool(Tool):
    """Python objects, which run in this process, or a name in a file, which runs in a worker."""

    passes: Any = None
    file: Path | None = None
    as_ir: bool = False  # the kind of model that a function is offered first

    @property
    def files(self) -> list[Path]:
        return [self.file] if self.file else []


def tool_for(through: Any, as_ir: bool = False) -> Tool:
    """A tool's name, `file.py:name`, or passes. It runs the user's code, so no page may call it."""
    if not isinstance(through, str):
        return OwnTool(own_functions.name_of(through), passes=through, as_ir=as_ir)
    path, _, name = through.rpartition(":")
    if through.lower().endswith(".py"):
        raise BadInput(f"Name the pass too, as in {through}:fuse.")
    if not path.lower().endswith(".py"):
        return Tool.named(through)
    if not (file := Path(path).absolute()).is_file():
        raise BadInput(f"There is no file {path}.")
    return OwnTool(f"{file.name}:{name}", passes=name, file=file, as_ir=as_ir)


class OwnPasses:
    """Runs them at once. The model after each stays in the run's folder."""

    def __init__(self, tool: OwnTool, run: ToolRun) -> None:
        self.a = run.graph
        arguments = (tool.passes, str(run.source), run.is_large, tool.as_ir, str(run.folder))
        try:
            if tool.file:
                self._made = _in_a_worker(tool.file, arguments)
            else:
                self._made = own_functions.run(*arguments)
        except (own_functions.PassError, WorkerError, OSError) as error:
            said = f"it {error}" if isinstance(error, WorkerLost) else brief(error, 600)
            raise BadInput(f"{tool} made no model: {said.removeprefix('PassError: ')}") from error
        self.result = self.after(-1)
        self.changing: list[str] = []

    def after(self, index: int) -> Graph | NoModel:
        return opened(lambda: load(self._made[index][1], lenient=True))

    def makers(self, steps: Sequence[Made]) -> list[list[str]]:
        """A pass that only gave a step's nodes other inputs counts if no pass did more."""
        b = self.result
        assert isinstance(b, Graph)
        olds = [{_key(self.a, n) for n in made.removed if not n.tensor} for made in steps]
        news = [{_key(b, n) for n in made.added if not n.tensor} for made in steps]
        found = [(list[str](), list[str]()) for _ in steps]
        before = _looks(self.a)
        for index, (name, _) in enumerate(self._made):
            if isinstance(graph := self.after(index), NoModel):
                continue
            after = _looks(graph)
            touched = {k for k in before.keys() | after.keys() if before.get(k) != after.get(k)}
            rewired = {
                k for k in touched & before.keys() & after.keys() if before[k][0] == after[k][0]
            }
            if touched and name not in self.changing:
                self.changing.append(name)
            for old, new, (changers, rewirers) in zip(olds, news, found, strict=True):
                if own := (old | new) & touched:
                    (changers if own - rewired else rewirers).append(name)
            before = after
        return [list(dict.fromkeys(changers or rewirers)) for changers, rewirers in found]

    def first_at_fault(self, differs: Callable[[Graph | NoModel], bool]) -> str:
        """The last model differs from A."""
        earlier = range(len(self._made) - 1)
        return self._made[bisect_left(earlier, True, key=lambda i: differs(self.after(i)))][0]


def _in_a_worker(file: Path, arguments: Sequence[Any]) -> list[tuple[str, str]]:
    worker = Worker(Path(own_functions.__file__))
    try:
        return list(
            worker.call("run_from_file", str(file), *arguments, seconds=limits.TOOL_SECONDS)
        )
    finally:
        worker.stop()


def _key(graph: Graph, node: Node) -> str:
    name = next(filter(None, node.outputs), "")
    return graph.file_names.get(name, name)


def _looks(graph: Graph) -> dict[str, _Look]:
    def look(node: Node) -> _Look:
        weights = tuple(t and t.key for t in map(graph.constant, node.inputs))
        names = tuple(name for name in node.inputs if not graph.constant(name))
        return (node.kind, stated_attributes(node, graph.opsets), weights), names

    return {_key(graph, node): look(node) for node in graph.nodes.values() if not node.tensor}
