"""A trace as strict JSON, and back. Reading checks everything that needs no model."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import msgspec

from engine import limits
from engine.errors import BadInput, brief
from engine.model import Tensor
from engine.trace.comparisons import with_comparison_of_version_2
from engine.trace.format import FORMAT, VERSION, Damaged, RecordedArray, Trace, Versioned
from engine.trace.inputs import read_array, record_array
from engine.trace.patches import read_tensor

_ONE_ITEM_A_LINE = ("steps", "other_steps", "tensors")


def trace_bytes(trace: Trace) -> bytes:
    """One step a line, so that traces can be read, searched and compared as text."""
    entries = msgspec.to_builtins(trace, enc_hook=encode)
    for key in ("breakpoints", "target"):  # sets, whose order changes from run to run
        entries[key] = {kind: sorted(names) for kind, names in entries[key].items()}
    body = ",\n".join(f'  "{key}": {_text(key, value)}' for key, value in entries.items())
    return f"{{\n{body}\n}}\n".encode()


def _text(key: str, value: Any) -> str:
    dump = json.JSONEncoder(allow_nan=False).encode
    if value and key in _ONE_ITEM_A_LINE:
        return "[\n    " + ",\n    ".join(map(dump, value)) + "\n  ]"
    return dump(value)


def encode(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.to_proto().SerializeToString()
    return record_array(value)


def decode(kind: type, value: Any) -> Any:
    if kind is Tensor:
        return read_tensor(msgspec.convert(value, bytes))
    return read_array(msgspec.convert(value, RecordedArray))


def read_trace(path: Path) -> Trace:
    try:
        if path.stat().st_size > limits.MAX_FILE_BYTES:
            raise BadInput(f"{path.name} is over 2 GB, the limit for a trace.")
        return parse_trace(path.read_bytes(), path.name)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error


def parse_trace(data: bytes, name: str = "The file") -> Trace:
    try:
        parsed = json.loads(data, parse_constant=_refuse_constant)
    except UnicodeDecodeError as error:
        raise BadInput(f"{name} is not a trace: a trace is JSON text.") from error
    except (ValueError, RecursionError) as error:
        cause = brief(error) if data.strip() else "it is empty"
        raise BadInput(f"{name} is cut short, damaged or not a trace: {cause}.") from error
    if not isinstance(parsed, dict) or parsed.get("format") != FORMAT:
        raise BadInput(f'{name} is not a trace: it lacks "format": "{FORMAT}".')
    try:
        if (version := msgspec.convert(parsed, Versioned).version) > VERSION:
            raise BadInput(
                f"{name} is in a newer format, version {version}, and this onnxstep reads up to "
                f"version {VERSION}. Upgrade onnxstep to open it."
            )
        trace = msgspec.convert(parsed, Trace, dec_hook=decode)
        _check_tree(trace)
    except ValueError as error:  # Damaged, or msgspec's, which names the field
        raise BadInput(f"{name} is a damaged trace: {brief(error)}.") from error
    return with_comparison_of_version_2(trace) if version == 2 else trace


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


def _check_tree(trace: Trace) -> None:
    """The steps must form a tree, and the applied ones a path from its root."""
    seen, end = {0}, 0
    for step in trace.history:
        if step.id in seen or step.id < 0:
            raise Damaged(f"the id {step.id} is not free for a step")
        if step.parent not in seen:
            raise Damaged(f"step {step.id} follows step {step.parent}, which is not before it")
        if step.applied and step.parent != end:
            raise Damaged(f"step {step.id} is applied, but does not follow the applied step {end}")
        seen.add(step.id)
        end = step.id if step.applied else end
    if end != trace.result_step:
        raise Damaged(f"step {end} is applied, but is among other_steps")
    if trace.last_step not in seen:
        raise Damaged(f"last_step is {trace.last_step}, and there is no such step")
