"""`onnxstep.optimize`"""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from engine import Verdict, save
from engine.stepping import Optimized, Target, Timing, forbidden_left, optimizer, shortfalls
from onnxstep.api.arguments import (
    Inputs,
    Model,
    Names,
    Rules,
    as_model,
    graph_of,
    is_ir_model,
    names_of,
    rules_of,
    settings_of,
)
from onnxstep.api.stepper import Stepper
from onnxstep.drivers import forgiven, run_timed, start_run


class Result:
    """What `optimize` made. `stepper` has the whole history, to go back and look."""

    def __init__(self, stepper: Stepper, run: Optimized, timings: Sequence[Timing] = ()) -> None:
        self.stepper, self._graph = stepper, stepper.graph.fork()
        self.steps = stepper.current.path()[1:]
        self.left_out = run.left_out  # steps at fault, which were not taken
        self.verdict: Verdict = run.outputs.verdict  # of the outputs, against the original's
        self.reason = run.outputs.reason
        self.stop = str(run.stop)
        self.shortfalls = shortfalls(stepper, run)  # what `strict` would refuse
        self.timings = list(timings)  # if it was measured: one, or a decoder's prefill and decode
        self.time = timings[0] if timings else None
        self.trials = list(stepper.trials)  # what `fastest` tried

    @cached_property
    def model(self) -> Any:
        """A ModelProto, unless an onnx_ir.Model came in."""
        return as_model(self._graph, self.stepper.gives_ir_models)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Atomically, and with external data if the model is too large for one file."""
        save(self._graph, Path(path))

    def __repr__(self) -> str:
        nodes = f"{self.stepper.original.node_count} -> {self._graph.node_count} nodes"
        return f"<{nodes} in {len(self.steps)} steps ({self.stop}), outputs {self.verdict}>"

    def _repr_html_(self) -> str:
        from onnxstep.report import notebook

        return notebook.of_run(self.stepper)


class Incomplete(Exception):
    """The run did not do all that was asked. `result` has what it did."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result


def optimize(
    model: Model,
    rules: Rules = "default",
    *,
    opset: int | None = None,
    inputs: Inputs = None,
    check: bool = True,
    dims: Mapping[str, int] | None = None,
    forbid: Names = (),
    approximate: Names = (),
    strict: bool = False,
    measure: bool = False,
    fastest: bool = False,
    threads: int = 1,
) -> Result:
    """Apply `rules` until none matches, and leave out each step that differs.

    `model` is not changed. `inputs` are arrays by name, on which the steps are checked.
    `dims` fixes dynamic dims, `forbid` lowers ops, and `approximate` accepts inexact rules.
    `measure` times the result on `threads`; `fastest` also tries other forms, and keeps the faster.
    Raises Incomplete if a forbidden op remains or, with `strict`, if the run has shortfalls.
    """
    stepper = start_run(
        Stepper,
        graph_of(model),
        rules_of(rules),
        settings_of(inputs),
        target=Target(names_of(forbid), names_of(approximate)),
        opset=opset,
        dims={name: operator.index(size) for name, size in (dims or {}).items()},
        check=check,
    )
    stepper.gives_ir_models = is_ir_model(model)
    run, measured = optimizer.optimize(stepper, forgive=forgiven(stepper)), None
    if measure or fastest:
        run, measured = run_timed(stepper, run, fastest, operator.index(threads))
    result = Result(stepper, run, measured.timings if measured else ())
    remaining = [f"{op} remains: {reason}" for op, reason, _ in forbidden_left(stepper)]
    if problems := remaining + (result.shortfalls if strict else []):
        raise Incomplete("; ".join(problems), result)
    return result
