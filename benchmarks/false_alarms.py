"""Does the step check pass sound steps? It prints each one that it calls `differs`.

python benchmarks/false_alarms.py [MODELS] [--only operators|random|instances|corpus]
"""

import argparse
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
from timing import print_table

from engine import BadInput, InputSettings, Stepper, Verdict, load
from engine.counterexample import Builder, Choices, Hints, Misfit
from engine.files import from_proto
from engine.stepping import run
from rules import select

Steppers = Iterator[tuple[str, Stepper]]

SOUND = select("default,lower,combine")
_RANDOM_MODELS = 300
_DRAWS = 100


def operators(_: Path | None) -> Steppers:
    """ONNX's operator tests, on their own inputs."""
    os.environ["ONNXSTEP_THOROUGH"] = "1"
    from tests.test_operator_cases import passing_cases

    for case, model, inputs in passing_cases(False):
        arrays = {name: each for name, each in inputs.items() if isinstance(each, np.ndarray)}
        for rules in ("default", "lower"):
            stepper = Stepper(from_proto(model), select(rules), InputSettings(arrays=arrays))
            yield f"{case.name}, {rules}", stepper


def random(_: Path | None) -> Steppers:
    from tests.random_graphs import random_model

    for seed in range(_RANDOM_MODELS):
        model, feeds = random_model(seed)
        settings = InputSettings().with_arrays(feeds)
        yield f"seed {seed}", Stepper(from_proto(model), select("default"), settings)


def instances(_: Path | None) -> Steppers:
    """The small models that the counterexample search builds for each rule."""
    for rule in SOUND:
        hints = Hints.of(f"{rule.pattern.text} {rule.source_text}")
        for seed in range(_DRAWS):
            with suppress(Misfit, BadInput, TypeError, ValueError, IndexError, OverflowError):
                made = Builder(rule.pattern, Choices({}, Random(seed)), hints).build()
                shapes = {name: array.shape for name, array in made.inputs.items()}
                pinned = {name: made.inputs[name] for name in made.pinned}
                settings = InputSettings(shapes=shapes, arrays=pinned)
                yield f"{rule.name}, seed {seed}", Stepper(from_proto(made.model), [rule], settings)


def corpus(folder: Path | None) -> Steppers:
    for path in sorted(folder.glob("*.onnx")) if folder else ():
        yield path.stem, Stepper(load(path), select("default"))


def verdicts(steppers: Steppers, limit: int | None) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name, stepper in steppers:
        run(stepper, limit=limit, on_differs=lambda step: None)
        counts.update(step.verdict for step in stepper.steps[1:])
        for step in stepper.steps[1:]:
            if step.verdict is Verdict.DIFFERS:
                print(f"{name}: {step.origin}: {step.outcome.reason}", flush=True)
    return counts


def main(sources: Sequence = (operators, random, instances, corpus)) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="?", type=Path)
    parser.add_argument("--only", choices=[each.__name__ for each in sources])
    given = parser.parse_args()
    rows = []
    for source in (each for each in sources if given.only in (None, each.__name__)):
        with np.errstate(all="ignore"):
            counts = verdicts(source(given.models), 1 if source is instances else None)
        rows.append([source.__name__, counts.total(), *(counts[each] for each in Verdict)])
    print_table("Sound steps", ["models", "steps", *Verdict], rows)


if __name__ == "__main__":
    main()
