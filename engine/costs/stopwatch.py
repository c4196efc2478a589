"""Time and profile the models of a history on onnxruntime."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import onnx

from engine import limits
from engine.costs.profile import Kernel, Profile, profile_of
from engine.costs.workloads import Workload, checked_workloads, usual_workloads
from engine.errors import BadInput, brief
from engine.files import save
from engine.model import Graph, Node, op_classes
from engine.stepping import Fork, Step, Stepper, Timing
from engine.workers import Pool, Worker, WorkerError, WorkerLost

# One worker, so that two measurements never compete with each other.
POOL = Pool(Path(__file__).with_name("timing_functions.py"), size=1)
POOL.start = partial(Worker, heap={})  # the usual allocator, as a deployed model has

SECONDS = 3.0  # of one comparison; a slow model takes longer, for the least number of rounds
_ROUNDS = 10
_LONGEST_USUAL_RUN = 1.0  # seconds
_MOST_RUNS = 64  # of models that are too slow for more than the least number of rounds


class NotTimed(BadInput):
    """onnxruntime cannot run the model."""


@dataclass(frozen=True)
class Measurement:
    first: Step
    second: Step
    timings: Sequence[Timing]  # one, or a decoder's prefill and decode
    before: Profile
    after: Profile
    unoptimised: Sequence[Timing] = ()  # with onnxruntime's optimiser off


class Stopwatch:
    """It works on forks, so any thread may use it. Close it to remove its files."""

    def __init__(self, stepper: Stepper, threads: int = 1) -> None:
        if threads < 1:
            raise BadInput("A model is timed on at least 1 thread.")
        self._stepper, self._threads = stepper, threads
        self._folder = tempfile.TemporaryDirectory(prefix="onnxstep-")
        self._profiles: dict[Step, Profile] = {}

    def close(self) -> None:
        self._folder.cleanup()

    def measure(self, first: Step, second: Step, seconds: float = SECONDS) -> Measurement:
        timings = self.compare(first, second, seconds)
        return Measurement(first, second, timings, self.profile(first), self.profile(second))

    def compare(
        self,
        first: Step,
        second: Step,
        seconds: float = SECONDS,
        rounds: int = _ROUNDS,
        least_speedup: float = 0.0,
        optimise: bool = True,
    ) -> list[Timing]:
        """At least so many `rounds` for each load. `optimise` is for onnxruntime's optimiser."""
        workloads, threads = self._workloads, self._threads
        paths, feeds = self._saved(first, second), [each.feeds for each in workloads]
        effort = seconds, rounds, least_speedup
        found = self._call("time_models", paths, feeds, optimise, threads, *effort)
        pairs = zip(found, workloads, strict=True)
        return [Timing.of(loads, each.phase, each.label, threads) for loads, each in pairs]

    def profile(self, step: Step) -> Profile:
        """Of a decoder, on its first phase."""
        if step not in self._profiles:
            feeds, (path,) = self._workloads[0].feeds, self._saved(step)
            with tempfile.TemporaryDirectory(dir=self._folder.name) as folder:
                optimised = str(Path(folder, "optimised.onnx"))
                kernels = self._call("profile", path, feeds, self._threads, optimised)
                proto = onnx.load(optimised, load_external_data=False).graph
            found = profile_of(_named(step), proto, [Kernel(*each) for each in kernels])
            self._profiles[step] = replace(found, of_node={}) if _as_given(step) else found
        return self._profiles[step]

    @cached_property
    def _workloads(self) -> list[Workload]:
        """The usual ones, unless the model refuses them, or is slow and has smaller ones."""
        stepper = self._stepper
        if stepper.checker and stepper.checker.baseline.failure:
            raise NotTimed(stepper.checker.baseline.problem)
        usual, checked = usual_workloads(stepper), checked_workloads(stepper)
        with contextlib.suppress(NotTimed):
            if usual:
                (path,), feeds = self._saved(stepper.steps[0]), [each.feeds for each in usual]
                seconds = self._call("time_once", path, feeds, self._threads)
                if seconds < _LONGEST_USUAL_RUN or _elements(usual) <= _elements(checked):
                    return usual
        return checked

    def _saved(self, *steps: Step) -> list[str]:
        """Only the files of two steps are kept, as each has all the weights."""
        paths = [Path(self._folder.name, f"{step.id}.onnx") for step in steps]
        others = sorted(set(Path(self._folder.name).glob("*.onnx")) - set(paths))
        for other in others[2 - len(paths) :]:
            for file in other.parent.glob(f"{other.name}*"):
                file.unlink()
        for step, path in zip(steps, paths, strict=True):
            if not path.exists():
                save(_named(step), path)
        return list(map(str, paths))

    def _call(self, function: str, *arguments: Any) -> Any:
        gigabytes = self._stepper.original.loaded_bytes / 2**30
        patience = _MOST_RUNS * (limits.MODEL_SECONDS + limits.SECONDS_PER_GIGABYTE * gigabytes)
        try:
            return POOL.call(function, *arguments, seconds=patience)
        except WorkerLost as error:
            raise NotTimed(f"The model could not be timed: onnxruntime {error}.") from error
        except WorkerError as error:
            raise NotTimed(f"The model could not be timed: {brief(error)}") from error


def measure(stepper: Stepper, first: Step, second: Step, threads: int = 1) -> Measurement:
    """As the models would be deployed: with onnxruntime's own optimiser on."""
    with contextlib.closing(Stopwatch(stepper, threads)) as stopwatch:
        return stopwatch.measure(first, second)


def _as_given(step: Step) -> Graph | None:
    """An unchecked run starts after its conversion. This model's nodes are in no step."""
    return None if step.parent else step.original.converted_from


def _named(step: Step) -> Graph:
    """The model at `step`, with node names that a profile can hold and tell apart."""
    graph = (_as_given(step) or Fork.at(step).graph).fork()
    nodes = [node for node in graph.nodes.values() if not node.tensor]
    copies = [replace(node, name=f"node {node.id}", attrs=_seeded(graph, node)) for node in nodes]
    graph.exchange(nodes, copies)
    return graph


def _seeded(graph: Graph, node: Node) -> Mapping[str, Any]:
    """Both models must draw alike: in a speech model, the draws decide how much is computed."""
    if node.kind not in op_classes.RANDOM:
        return node.attrs
    return {"seed": float(graph.seeds.get(node.id, node.id)), **node.attrs}


def _elements(workloads: Sequence[Workload]) -> int:
    return sum(getattr(value, "size", 0) for value in workloads[0].feeds.values())
