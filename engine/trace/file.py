"""A trace as strict JSON, and back. Reading checks everything that needs no model."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from engine import limits
from engine.check import Verdict
from engine.errors import BadInput, brief
from engine.stepping import Breakpoints, Target
from engine.trace.fields import Damaged, Fields
from engine.trace.format import FORMAT, VERSION, ModelIdentity, RecordedStep, Trace
from engine.trace.inputs import inputs_from_json, inputs_to_json
from engine.trace.patches import tensor_from_json, tensor_to_json

_ALWAYS_WRITTEN = ("id", "parent", "rule", "at", "verdict", "applied")


def trace_bytes(trace: Trace) -> bytes:
    """One step a line, so that traces can be read, searched and compared as text."""
    head = {
        "format": FORMAT,
        "version": trace.version,
        "model": vars(trace.model),
        "opset": trace.opset,
        "rules": trace.rules,
        "equations": trace.equations,
        "editor": trace.editor,
        "result": trace.result,
        "last_step": trace.last_step,
        "breakpoints": {kind: list(names) for kind, names in vars(trace.breakpoints).items()},
        "target": {kind: sorted(names) for kind, names in vars(trace.target).items()},
    }
    entries = {key: _dump(value) for key, value in head.items()}
    entries["steps"] = _step_lines(trace.steps)
    entries["other_steps"] = _step_lines(trace.other_steps)
    entries["inputs"] = _dump(inputs_to_json(trace.inputs))
    entries["numbering"] = _dump(trace.numbering)
    entries["tensors"] = _lines(f'"{tensor_to_json(each)}"' for each in trace.tensors)
    body = ",\n".join(f'  "{key}": {text}' for key, text in entries.items())
    return f"{{\n{body}\n}}\n".encode()


def _step_lines(steps: tuple[RecordedStep, ...]) -> str:
    objects = ({k: v for k, v in vars(s).items() if v or k in _ALWAYS_WRITTEN} for s in steps)
    return _lines(map(_dump, objects))


def _lines(items: Iterable[str]) -> str:
    lines = ",\n    ".join(items)
    return f"[\n    {lines}\n  ]" if lines else "[]"


def _dump(value: Any) -> str:
    return json.dumps(value, allow_nan=False)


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
    fields = Fields(parsed)
    try:
        if (version := fields.get("version", int)) > VERSION:
            raise BadInput(
                f"{name} is in a newer format, version {version}, and this onnxstep reads up to "
                f"version {VERSION}. Upgrade onnxstep to open it."
            )
        if version < 1:
            raise Damaged(f"there is no version {version}")
        trace = _trace(fields)
        _check_tree(trace)
    except Damaged as error:
        raise BadInput(f"{name} is a damaged trace: {error}.") from error
    return trace


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


def _trace(fields: Fields) -> Trace:
    model, equations = fields.inner("model"), fields.inner("equations", {})
    stops, target = fields.inner("breakpoints", {}), fields.inner("target", {})
    return Trace(
        ModelIdentity(
            model.get("name", str), model.get("nodes", int), model.get("fingerprint", str)
        ),
        fields.get("result", str),
        tuple(map(_step, fields.inner_list("steps"))),
        tuple(map(_step, fields.inner_list("other_steps", ()))),
        fields.get("last_step", int, 0),
        fields.get("opset", int, None),
        fields.items("rules", str, ()),
        {name: equations.get(name, str) for name in equations.values},
        fields.get("editor", str, ""),
        inputs_from_json(fields.inner("inputs", {})),
        Breakpoints(*(stops.items(kind, str, ()) for kind in ("rules", "nodes", "verdicts"))),
        Target(*(frozenset(target.items(kind, str, ())) for kind in ("forbidden", "approximate"))),
        tuple(
            each if isinstance(each, str) else None for each in fields.get("numbering", list, ())
        ),
        tuple(map(tensor_from_json, fields.items("tensors", str, ()))),
        fields.get("version", int),
    )


def _step(fields: Fields) -> RecordedStep:
    if (verdict := fields.get("verdict", str)) not in list(Verdict):
        raise Damaged(f"{fields.name('verdict')} should be one of {', '.join(Verdict)}")
    return RecordedStep(
        fields.get("id", int),
        fields.get("parent", int),
        fields.get("rule", str),
        fields.get("at", str),
        Verdict(verdict),
        fields.get("applied", bool),
        fields.items("makes", str, ()),
        fields.get("reason", str, ""),
        fields.get("left_out", bool, False),
        fields.get("equation", str, ""),
        fields.get("rule_file", str, ""),
        fields.get("origin", dict, {}),
        fields.get("patch", dict, {}),
    )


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
