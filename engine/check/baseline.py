"""The original model's inputs and outputs, against which later versions are judged."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from engine.check import reference
from engine.check.compare import Difference, Outcome, Verdict, compare, conclude, unchecked
from engine.check.dim_relations import Relations
from engine.check.input_guesses import Guesser, InputSet
from engine.check.input_settings import InputSettings
from engine.check.lossy import judge_within
from engine.errors import BadInput
from engine.model import Array, Graph, is_float
from engine.runtime import Failure, Fragment, Result, runner

NOISE_MARGIN = 10  # outputs may move this many times as far as one ulp on the inputs moves them
_TOO_NOISY = 0.1  # of an output's scale
_FLAT = 1e-4
_TRIES = 6
_PERIOD = 1009
_TOO_NEW = ("newer than onnxruntime", "Unsupported model IR")
_ABOUT_THE_MODEL = (
    *_TOO_NEW,
    "not a registered function",
    "No Op registered",
    "Type Error",
    "not currently registered or supported",
)


def whole_model(graph: Graph) -> Fragment:
    return Fragment(graph, graph.walk(), graph.main.outputs)


class Found(NamedTuple):
    """What the search for inputs has found. With it, another process need not search again."""

    input_sets: list[InputSet]
    outputs: list[list[Any]]
    failure: Failure | None
    warnings: list[str]
    reference: bool
    no_yardstick: str
    has_converted: bool


class Baseline:
    """Making one searches for inputs that run, which takes a few runs of the whole model.

    `converted` is the original at the opset at which the steps start, if that is another.
    """

    def __init__(
        self,
        original: Fragment,
        guesser: Guesser,
        converted: Fragment | None = None,
        found: Found | None = None,
    ) -> None:
        self.original, self._guesser, self.converted = original, guesser, converted
        self._at_sizes: dict[tuple[tuple[str, int], ...], InputSet | None] = {}
        self._noise_floor: list[Difference] = []
        start = found or Found([], [], None, list(guesser.notes), False, "", True)
        self.input_sets, self.outputs, self.failure = start.input_sets, start.outputs, start.failure
        self.warnings, self.reference = start.warnings, start.reference
        self._no_yardstick = start.no_yardstick  # why agreement with `original` is no evidence
        if not found:
            self._search_all_ways(guesser)
        elif converted and not found.has_converted:
            self.original, self.converted = converted, None

    @property
    def found(self) -> Found:
        said = self.warnings, self.reference, self._no_yardstick
        return Found(self.input_sets, self.outputs, self.failure, *said, bool(self.converted))

    @property
    def problem(self) -> str:
        """Why the model cannot be run, and what to try; empty if it runs."""
        if self.failure is None:
            return ""
        text = f"The model cannot be run: {self.failure.reason}"
        if _is_hopeless(self.failure) and not self.failure.fatal:
            return text
        advice = self._guesser.advice(self.input_sets[0], self.failure.reason)
        return f"{text.rstrip('.')}. Tried: {self.input_sets[0].label}. {advice}"

    @property
    def relations(self) -> Relations:
        return self._guesser.relations

    def _search_all_ways(self, guesser: Guesser) -> None:
        """On onnxruntime, then on onnx.reference, and then with the converted model."""
        self._search(guesser)
        if self.failure and self.failure.no_kernel:
            kernel_failure, self.reference = self.failure, True
            self._search(guesser)
            self.failure = self.failure and kernel_failure
            self.reference = not self.failure
        if self.failure and self.converted:
            cause = self.failure.reason.rstrip(".")
            self._no_yardstick = f"the model as it was given cannot be run: {cause}"
            self.original, self.converted = self.converted, None
            self._search(guesser)
        if self.input_sets and all(map(_is_all_nan, self.input_sets)):
            self._no_yardstick = "the inputs are all NaN"
        if self.failure:  # the part before the failing node can still be checked
            self.input_sets = [next(guesser.guesses(n)) for n in range(guesser.set_count)]
        elif self.reference:
            self.warnings.append("onnxruntime lacks a kernel, so onnx.reference runs this model.")

    def _search(self, guesser: Guesser) -> None:
        failures = []
        with runner.held(self.original, reference=self.reference) as run:
            for number in range(guesser.set_count):
                found = _first_that_runs(run, guesser.guesses(number))
                if isinstance(found, Failure):
                    failures.append(found)
                    if _is_hopeless(found):
                        break
                    continue
                if any(map(_is_flat, found[1])):
                    louder = _first_that_runs(run, guesser.guesses(number, loud=True))
                    if not isinstance(louder, Failure) and not any(map(_is_flat, louder[1])):
                        found = louder
                self.input_sets.append(found[0])
                self.outputs.append(found[1])
        self.failure = None if self.input_sets else failures[0]
        if self.input_sets and failures:
            self.warnings.append(f"One input set did not run: {failures[0].reason}")
        for name, *results in zip(self.original.outputs, *self.outputs, strict=True):
            if results and all(map(_is_flat, results)):
                self.warnings.append(
                    f'The output "{name}" is flat on these inputs, so it shows little. '
                    "Steps are still checked at the values that they rewrite."
                )

    def inputs_at(self, dims: dict[str, int]) -> InputSet | None:
        """Inputs with these sizes on which the original runs, if any are found."""
        key = tuple(dims.items())
        if key not in self._at_sizes:
            self._at_sizes[key] = None
            with contextlib.suppress(BadInput), runner.held(self.original, self.reference) as run:
                found = _first_that_runs(run, islice(self._guesser.at(dims).guesses(0), _TRIES))
                self._at_sizes[key] = None if isinstance(found, Failure) else found[0]
        return self._at_sizes[key]

    def judge(self, model: Fragment) -> Outcome:
        """Compare the outputs of `model` with the original's."""
        if self.failure:
            return unchecked(self.problem)
        outcome = self._judge(model)
        if self._no_yardstick and outcome.verdict is not Verdict.DIFFERS:
            return unchecked(self._no_yardstick)
        return reference.doubted(outcome, self.original, model) if self.reference else outcome

    def measure(self, model: Fragment) -> Outcome:
        """How far the outputs of `model` are from the original's, however far that is."""
        results = [] if self.failure else self._run(model, self.input_sets)
        if self.failure or any(isinstance(each, Failure) for each in results):
            return self.judge(model)
        return judge_within(self._rows(results), math.inf)

    def moved_to(self, model: Fragment) -> Baseline:
        """The same inputs, with `model` in place of the original."""
        moved, results = copy.copy(self), self._run(model, self.input_sets)
        moved.original, moved.converted, moved._noise_floor = model, None, []
        moved.outputs = [each for each in results if not isinstance(each, Failure)]
        moved.failure = next((each for each in results if isinstance(each, Failure)), self.failure)
        return moved

    def _judge(self, model: Fragment) -> Outcome:
        results = self._run(model, self.input_sets)
        if failure := next((each for each in results if isinstance(each, Failure)), None):
            if failure.is_for_want_of_resources or self._lacks_runtime(model, failure):
                return unchecked(f"the new model cannot be run: {failure.reason}")
            return Outcome(Verdict.DIFFERS, f"the model no longer runs: {failure.reason}")
        differences = self._compare(results)
        if all(each.verdict is not Verdict.DIFFERS for each in differences):
            return self._conclude(differences, reference.NOTE if self.reference else "")
        floors = self._noise_floor = self._noise_floor or self._measure_noise()
        if not floors:
            return unchecked("the outputs moved, and measuring their noise floor took too long")
        differences = self._compare(results, [NOISE_MARGIN * each.max_abs for each in floors])
        pairs = list(zip(differences, floors, strict=True))
        telling = [(each, floor) for each, floor in pairs if _tells_something(each, floor)]
        judged = {each.value for each, _ in telling}
        drowned = next((floor for floor in floors if floor.value not in judged), None)
        if drowned and all(each.verdict is not Verdict.DIFFERS for each, _ in telling):
            moved = drowned.problem or f"it moves by {drowned.max_abs:.2g}"
            reason = f'the output "{drowned.value}" is too sensitive to judge'
            reason += f": on a one-ulp nudge, {moved}"
            return Outcome(Verdict.UNCHECKED, reason, tuple(differences))
        noise = max(floor.max_abs for _, floor in telling)
        note = f"within {NOISE_MARGIN} times the noise floor of {noise:.2g}"
        return self._conclude([each for each, _ in telling], note)

    def _lacks_runtime(self, model: Fragment, failure: Failure) -> bool:
        """Whether it is the new opset that the runtime cannot run, and not the work of a step."""
        if not (failure.no_kernel or any(sign in failure.reason for sign in _TOO_NEW)):
            return False
        if self.converted is None:
            return model.graph.opset != self.original.graph.opset
        return isinstance(self._run(self.converted, self.input_sets[:1])[0], Failure)

    def _conclude(self, differences: list[Difference], note: str) -> Outcome:
        outcome = conclude(differences, note)
        if outcome.verdict is Verdict.DIFFERS and self.original.draws_unseeded:
            return Outcome(
                Verdict.UNCHECKED, "a function draws random numbers", outcome.differences
            )
        return outcome

    def _measure_noise(self) -> list[Difference]:
        """How far the original's outputs move when its inputs and weights move by one ulp."""
        rng = np.random.default_rng(0)
        model = self.original.with_constants(lambda w: _nudge(w, rng) if w.ndim > 1 else w)
        nudged = [
            InputSet(each.label, {name: _nudge(value, rng) for name, value in each.values.items()})
            for each in self.input_sets
        ]
        results = self._run(model, nudged)
        if any(isinstance(each, Failure) and each.is_for_want_of_resources for each in results):
            return []
        pairs = zip(results, self.outputs, strict=True)
        return self._compare([old if isinstance(new, Failure) else new for new, old in pairs])

    def _run(self, model: Fragment, sets: list[InputSet]) -> list[Result]:
        with runner.held(model, self.reference) as run:
            return [run(each.values) for each in sets]

    def _rows(self, results: list[Any]) -> list[tuple[str, str, Any, Any]]:
        return [
            (name, inputs.label, before, after)
            for inputs, old, new in zip(self.input_sets, self.outputs, results, strict=True)
            for name, before, after in zip(self.original.outputs, old, new, strict=True)
        ]

    def _compare(self, results: list[Any], noises: list[float] | None = None) -> list[Difference]:
        rows = self._rows(results)
        allowed = noises or [0.0] * len(rows)
        return [compare(*each, noise=noise) for each, noise in zip(rows, allowed, strict=True)]


def prepare(graph: Graph, settings: InputSettings) -> Callable[[Found | None], Baseline]:
    """Validate the settings and capture the graph as it is now. The slow part is the call."""
    graph = graph.fork()  # a later step may change the opset
    start, guesser = whole_model(graph), Guesser(graph, settings)
    next(guesser.guesses(0))
    if graph.converted_from:
        return partial(Baseline, whole_model(graph.converted_from), guesser, start)
    return partial(Baseline, start, guesser, None)


def _first_that_runs(
    run: Callable[[runner.Values], Result], guesses: Iterator[InputSet]
) -> tuple[InputSet, list[Any]] | Failure:
    failures = []
    for guess in guesses:
        result = run(guess.values)
        if not isinstance(result, Failure):
            return guess, result
        if _is_hopeless(result):
            return result
        failures.append(result)
    return failures[0]


def _is_hopeless(failure: Failure) -> bool:
    """Whether other inputs are not worth trying."""
    return failure.fatal or failure.no_kernel or any(s in failure.reason for s in _ABOUT_THE_MODEL)


def _tells_something(difference: Difference, floor: Difference) -> bool:
    """Where noise drowns an output, only a new NaN or infinity is evidence."""
    if NOISE_MARGIN * floor.max_rel <= _TOO_NOISY:
        return True
    return difference.max_abs == np.inf > floor.max_abs and not difference.problem


def _is_all_nan(inputs: InputSet) -> bool:
    arrays = [each for each in inputs.values.values() if getattr(each, "size", 0)]
    return bool(arrays) and all(is_float(a.dtype) and np.isnan(a).all() for a in arrays)


def _is_flat(output: Any) -> bool:
    if not isinstance(output, np.ndarray) or output.dtype.kind != "f" or output.size < 8:
        return False
    finite = output[np.isfinite(output)]
    return not finite.size or float(finite.max()) - float(finite.min()) < _FLAT


def _nudge(value: Any, rng: np.random.Generator) -> Any:
    if not isinstance(value, np.ndarray) or not is_float(value.dtype):
        return value
    signs: Array = rng.choice(np.array([-1, 1], np.int8), _PERIOD)
    factors = (1 + signs * float(ml_dtypes.finfo(value.dtype).eps)).astype(value.dtype)
    nudged = np.tile(factors, value.size // _PERIOD + 1)[: value.size].reshape(value.shape)
    with np.errstate(over="ignore"):
        return np.multiply(nudged, value, out=nudged)
