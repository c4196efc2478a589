"""Give a dynamic input dim a fixed size, as a step of the history."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from engine.check import Guesser, Relations, formula_in_name, free_dims, within_pins
from engine.errors import BadInput
from engine.model import Graph, dim_name
from engine.pattern import Check, Status, nearest
from engine.rewrite import Patch
from engine.stepping.history import Step
from engine.stepping.origin import Origin
from engine.stepping.stepper import Stepper

PIN = "pin_dim"


def parse_pins(texts: Iterable[str]) -> dict[str, int]:
    """Each is like `batch=1`, or `batch=1,sequence=128`."""
    sizes: dict[str, int] = {}
    for text in (part for each in texts for part in re.split(r"(?<=\d),(?=.*=)", each)):
        name, _, size = (each.strip() for each in text.rpartition("="))
        if not (name and size.isdecimal() and len(size) < 20):
            raise BadInput(f'"{text}" is not a dim and its size. Write it like batch=1.')
        if sizes.setdefault(name, int(size)) != int(size):
            raise BadInput(f'The dim "{name}" is given as both {sizes[name]} and {size}.')
    return sizes


def pin_dims(stepper: Stepper, sizes: Mapping[str, int]) -> None:
    """A step for each dim, and for each that is named after them, such as `past + sequence`.

    Raises BadInput before any step.
    """
    if not sizes:
        return
    known, free = {**stepper.graph.pinned, **sizes}, free_dims(stepper.graph)
    for name, size in sizes.items():
        _require_free(name, size, free)
    implied = _named_after(stepper.original, known, [n for n in free if n not in sizes])
    _require_fitting_inputs(stepper, known | implied)
    for name, size in {**sizes, **implied}.items():
        pin_dim(stepper, name, size)


def pin_dim(stepper: Stepper, name: str, size: int) -> Step:
    graph = stepper.graph
    _require_free(name, size, free_dims(graph))
    pinned = {**graph.pinned, name: size}
    for taken in stepper.current.children:
        if taken.patch.pins and taken.patch.pins[1] == pinned:
            stepper.goto(taken)
            return taken
    inputs = [each for each in graph.main.inputs if name in _dims_of(graph, each)]
    readers = {node for each in inputs for node in graph.readers(each).values()}
    if not (shown := sorted(readers or graph.nodes.values(), key=graph.order)[:1]):
        raise BadInput("The model has no nodes, so there is no use in fixing a dim.")
    ids = (graph.next_id, graph.next_id)
    patch = Patch(shown[0].scope, shown, [], [], [], [], [], ids, graph.version)
    patch.pins = (graph.pinned, pinned)
    reason = f"From here on, {name} is always {size}. What depends only on sizes can be folded."
    texts = (f"the input {each} was {graph.fact(each)}" for each in inputs)
    checks = tuple(Check(Status.PASSED, text.__str__) for text in texts)
    return stepper.apply_patch(
        patch, Origin(PIN, reason, shown[0], checks, digest=f"{name}={size}")
    )


def _dims_of(graph: Graph, name: str) -> list[str]:
    return [dim_name(size) for size in graph.fact(name).shape or () if not isinstance(size, int)]


def _require_free(name: str, size: int, free: list[str]) -> None:
    if name not in free:
        others = f"Its dynamic dims are: {', '.join(free)}." if free else "All its dims are fixed."
        raise BadInput(f'The model has no dynamic dim "{name}".{nearest(name, free)} {others}')
    if not 0 <= size < 2**31:
        raise BadInput(f'The size of "{name}" must be from 0 to 2,147,483,647.')


def _require_fitting_inputs(stepper: Stepper, pins: Mapping[str, int]) -> None:
    given, fitting = stepper.inputs, within_pins(stepper.original, stepper.inputs, pins)
    if fitting.shapes != given.shapes or len(fitting.array_sets) < len(given.array_sets):
        sizes = ", ".join(f"{name}={size}" for name, size in pins.items())
        raise BadInput(f"The inputs or input shapes that were given do not have {sizes}.")
    if stepper.checker:
        next(Guesser(stepper.original, fitting).guesses(0))  # it refuses inputs that are too large


def _named_after(graph: Graph, known: Mapping[str, int], names: list[str]) -> dict[str, int]:
    """Where the graph relates a dim to others, that counts, and not the formula in its name."""
    named = {n: size for n in names if (size := formula_in_name(n, known)) is not None}
    if not named:
        return {}
    relations = Relations(graph)
    implied = relations.implied_by(known)
    sizes = {n: implied.get(n) if relations.is_related(n) else size for n, size in named.items()}
    return {name: size for name, size in sizes.items() if isinstance(size, int) and size >= 0}
