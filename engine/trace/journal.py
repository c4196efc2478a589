"""A trace in instalments, so that keeping it up to date costs only as much as the new steps."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from engine.check import InputSettings
from engine.errors import BadInput, brief
from engine.model import Graph, Tensor
from engine.rewrite import Rule
from engine.stepping import Step
from engine.trace.file import decode, encode
from engine.trace.format import VERSION, Record, RecordedInputs, RecordedStep, Trace, Versioned
from engine.trace.inputs import record_inputs
from engine.trace.numbering import numbering
from engine.trace.patches import PatchWriter
from engine.trace.record import record_step


class Instalment(Record, frozen=True):
    """The keys of a trace that grow or are large. The first one has the last two."""

    steps: tuple[RecordedStep, ...] = ()
    tensors: tuple[Tensor, ...] = ()
    inputs: RecordedInputs | None = None
    numbering: tuple[str | None, ...] = ()


class Journal:
    """Patches and origins never change, so this may write them while the stepper goes on."""

    def __init__(
        self, original: Graph, inputs: InputSettings, built_in: Mapping[str, Rule]
    ) -> None:
        self.inputs, self.length = inputs, 0  # steps that have been written
        self._built_in, self._writer = built_in, PatchWriter()
        self._writer.learn_bodies(list(original.nodes.values()))
        self._next = Instalment(inputs=record_inputs(inputs), numbering=numbering(original))

    def instalment(self, steps: Sequence[Step]) -> bytes:
        """`steps` are the next ones, in the order in which they were taken."""
        known = len(self._writer.tensors)
        recorded = tuple(record_step(step, self._built_in, self._writer) for step in steps)
        whole = replace(self._next, steps=recorded, tensors=tuple(self._writer.tensors)[known:])
        self._next, self.length = Instalment(), self.length + len(steps)
        return msgspec.json.encode(whole, enc_hook=encode)


def read_journal(outline: bytes, instalments: Iterable[bytes], current: int) -> Trace:
    """The whole trace, with the step of the id `current` as its result. Raises BadInput."""
    try:
        if msgspec.json.decode(outline, type=Versioned).version > VERSION:
            raise BadInput("It was kept by a newer onnxstep. Upgrade onnxstep to open it.")
        trace = msgspec.json.decode(outline, type=Trace, dec_hook=decode)
        parts = [msgspec.json.decode(b, type=Instalment, dec_hook=decode) for b in instalments]
        steps = {step.id: step for part in parts for step in part.steps}
        path = []
        while current:
            path.append(replace(steps.pop(current), applied=True))
            current = path[-1].parent
        return replace(
            trace,
            steps=tuple(reversed(path)),
            other_steps=tuple(steps.values()),
            tensors=tuple(tensor for part in parts for tensor in part.tensors),
            inputs=parts[0].inputs or trace.inputs,
            numbering=parts[0].numbering,
        )
    except (ValueError, LookupError) as error:
        raise BadInput(f"Its history is damaged: {brief(error)}.") from error
