"""How two models differ on the outside: inputs, outputs, opsets and metadata."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import onnx

from engine.check import InputSettings, fixed_dims
from engine.model import Graph, declared_fact, dim_name

_MOST_LISTED = 8
_HEADER_FIELDS = ("ir_version", "producer_name", "producer_version", "domain", "model_version")


class Interface:
    """Inputs and outputs are paired by name, and the rest by position."""

    def __init__(self, a: Graph, b: Graph) -> None:
        self.a, self.b = a, b
        self.inputs = _paired(a.main.inputs, b.main.inputs, {*a.main.defaults, *b.main.defaults})
        old, new = a.main.defaults, b.main.defaults
        # An input whose default has changed counts as a weight of B, so that it makes a step.
        self.reweighted = [n for n, m in self.inputs if n in old and m in new and old[n] != new[m]]
        self.inputs = [pair for pair in self.inputs if pair[0] not in self.reweighted]
        self.outputs = _paired(a.main.outputs, b.main.outputs, set())
        fed = {theirs for _, theirs in self.inputs}
        # onnxruntime leaves the inputs of the weights that it folds in a model below IR 4.
        self.unfed = [n for n in b.main.inputs if not (n in fed or n in new) and b.is_read(n)]
        given = {ours for ours, _ in self.outputs}
        taken = {*old, *(ours for ours, _ in self.inputs)}
        self.lacking = [  # so that a program written for A cannot call B
            *(f'output "{name}"' for name in a.main.outputs if name not in given),
            *(f'input "{name}"' for name in a.main.inputs if name not in taken),
        ]

    @property
    def obstacle(self) -> str:
        """Why B cannot be run on A's inputs; empty if nothing is known against it."""
        if self.unfed:
            return f'B needs the input "{self.unfed[0]}", which A does not have'
        for ours, theirs in self.inputs:
            old, new = self.a.fact(ours).shape, self.b.fact(theirs).shape
            if old is not None and new is not None and _clash(old, new):
                return (
                    f'the input "{ours}" is {self.a.fact(ours)} in A and {self.b.fact(theirs)} in B'
                )
        return ""

    @property
    def outputs_clash(self) -> bool:
        """Whether no output of B can have the shape of one of A's."""
        shapes = [(self.a.fact(n).shape, self.b.fact(m).shape) for n, m in self.outputs]
        return all(old is not None and new is not None and _clash(old, new) for old, new in shapes)

    def differences(self) -> list[str]:
        a, b = self.a.main.header, self.b.main.header
        same_names = [name for name in self.reweighted if name in self.b.main.inputs]
        return [
            *_values("input", a.input, b.input, [*self.inputs, *((n, n) for n in same_names)]),
            *_values("output", a.output, b.output, self.outputs),
            *(f'input "{name}": its default value has changed' for name in self.reweighted),
            *_entries("opset", _opsets(self.a), _opsets(self.b)),
            *_entries("function", _functions(self.a), _functions(self.b)),
            *_entries("metadata", _metadata(self.a), _metadata(self.b)),
        ]


def fitting(a: Graph, b: object, settings: InputSettings) -> InputSettings:
    """`settings`, with the sizes that A leaves free and B, if it is a model, has fixed."""
    if not isinstance(b, Graph) or settings.array_sets:
        return settings
    dims = {
        dim_name(old): new
        for ours, theirs in Interface(a, b).inputs
        for old, new in zip(a.fact(ours).shape or (), b.fact(theirs).shape or (), strict=False)
        if isinstance(new, int) and not isinstance(old, int)
    }
    for name in fixed_dims(a, settings):
        dims.pop(name, None)
    return replace(settings, dims={**dims, **settings.dims}) if dims else settings


def _paired(
    ours: Sequence[str], theirs: Sequence[str], optional: set[str]
) -> list[tuple[str, str]]:
    shared = set(ours) & set(theirs)
    old, new = ([n for n in side if n not in shared] for side in (ours, theirs))
    if len(old) != len(new):
        old, new = ([n for n in side if n not in optional] for side in (old, new))
    renamed = dict(zip(old, new, strict=True)) if len(old) == len(new) else {}
    return [(n, renamed.get(n, n)) for n in ours if n in shared or n in renamed]


def _clash(old: Sequence[object], new: Sequence[object]) -> bool:
    fixed = (
        isinstance(a, int) and isinstance(b, int) and a != b for a, b in zip(old, new, strict=False)
    )
    return len(old) != len(new) or any(fixed)


def _values(
    role: str,
    ours: Sequence[onnx.ValueInfoProto],
    theirs: Sequence[onnx.ValueInfoProto],
    pairs: list[tuple[str, str]],
) -> Iterator[str]:
    old, new = ({info.name: _type(info) for info in side} for side in (ours, theirs))
    for a, b in dict.fromkeys(pairs):
        if a != b:
            yield f'{role} "{a}": renamed to "{b}"'
        if old[a] != new[b]:
            yield f'{role} "{a}": {old[a]} → {new[b]}'
    for side, names, paired in (
        ("A", old, {a for a, _ in pairs}),
        ("B", new, {b for _, b in pairs}),
    ):
        alone = [name for name in names if name not in paired]
        yield from (f'{role} "{name}": only in {side}' for name in alone[:_MOST_LISTED])
        if len(alone) > _MOST_LISTED:
            yield f"{role}s: {len(alone) - _MOST_LISTED:,} more only in {side}"
    if [b for _, b in pairs] != [name for name in new if name in dict(pairs).values()]:
        yield f"the {role}s are in another order"


def _type(info: onnx.ValueInfoProto) -> str:
    tensor = info.type.tensor_type
    sizes = (
        d.dim_param or (d.dim_value if d.HasField("dim_value") else "?") for d in tensor.shape.dim
    )
    shape = f"[{', '.join(map(str, sizes))}]" if tensor.HasField("shape") else ""
    return f"{declared_fact(info.type, None)}{shape}"


def _opsets(graph: Graph) -> dict[str, object]:
    """Only those that are used: onnxruntime imports every domain that it knows."""
    used = {"", *(node.domain for node in graph.nodes.values())}
    return {domain or "ai.onnx": n for domain, n in graph.imports.items() if domain in used}


def _functions(graph: Graph) -> dict[str, object]:
    return {
        f"{each.domain}.{each.name}": f"{len(each.node)} nodes" for each in graph.header.functions
    }


def _metadata(graph: Graph) -> dict[str, object]:
    fields = {name: getattr(graph.header, name) for name in (*_HEADER_FIELDS, "doc_string")}
    entries = fields | {each.key: each.value for each in graph.header.metadata_props}
    return {key: value for key, value in entries.items() if value}


def _entries(kind: str, old: dict[str, object], new: dict[str, object]) -> Iterator[str]:
    for key in old | new:
        if old.get(key) != new.get(key):
            was, now = (str(side.get(key, "none"))[:60] for side in (old, new))
            yield f"{kind} {key}: {was} → {now}"
