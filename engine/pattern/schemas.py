"""Check an op of a pattern against the ONNX schemas, so that mistakes show when it loads."""

from __future__ import annotations

import ast

from engine import limits
from engine.model import opsets
from engine.pattern import tree
from engine.pattern.syntax import error_at, nearest

_MOST_LISTED = 8


def check_against_schemas(op: tree.Op, call: ast.Call) -> None:
    versions = [version for kind in op.kinds for version in opsets.versions(kind)]
    if not versions or not all(map(str.isidentifier, op.kinds)):
        return
    settings = {name for each in versions for name in (*each.attribute_types, *each.inputs)}
    for keyword in call.keywords:
        if keyword.arg not in settings:
            named = settings - {each.inputs[0] for each in versions if each.inputs}
            listed = f" It has {', '.join(sorted(named))}." * (0 < len(named) <= _MOST_LISTED)
            hint = nearest(keyword.arg or "", settings) or listed
            raise error_at(keyword, f"{op.label} has no attribute or input {keyword.arg}.{hint}")
    given = sum(not isinstance(each, tree.Star) for each in op.inputs)
    if given > (most := max(each.input_counts[-1] for each in versions)):
        problem = f"{op.label} takes at most {most} input{'s' * (most != 1)}, not {given}"
        raise error_at(call, problem)
    left_out = [_left_out(op, each) for each in versions if _is_in_use(each)]
    if given == len(op.inputs) and left_out and all(left_out):
        raise error_at(call, f"{op.label} also needs its input {left_out[-1][0]}")


def _left_out(op: tree.Op, version: opsets.Schema) -> list[str]:
    later = (version.inputs[index] for index in version.required_inputs if index >= len(op.inputs))
    return [name for name in later if name not in op.keywords]


def _is_in_use(version: opsets.Schema) -> bool:
    oldest = opsets.schema(version.source.name, limits.MIN_OPSET)
    return version is oldest or version.source.since_version >= limits.MIN_OPSET
