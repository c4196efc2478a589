"""Models, rules and inputs, in the forms in which programs have them."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import onnx

from engine import BadInput, InputSettings, Rule, load
from engine.equation import parse_equations
from engine.files import TensorReader, beside, from_proto
from engine.model import Graph, to_proto
from onnxstep.catalogue.rule_files import load_rule_files
from rules import select
from rules.catalogue import RULES

if TYPE_CHECKING:
    import onnx_ir

Model: TypeAlias = "onnx.ModelProto | onnx_ir.Model | str | os.PathLike[str]"
OneRule: TypeAlias = "Rule | str | os.PathLike[str]"
Rules: TypeAlias = "OneRule | Iterable[OneRule]"
Names: TypeAlias = "str | Iterable[str]"
Through: TypeAlias = "str | Callable[..., Any] | Sequence[Any] | None"  # a tool, or passes
Inputs: TypeAlias = "InputSettings | Mapping[str, Any] | None"


def graph_of(model: Model, lenient: bool = False) -> Graph:
    """A graph of our own, so that `model` is never changed."""
    if isinstance(model, str | os.PathLike):
        return load(Path(model), lenient)
    if isinstance(model, onnx.ModelProto):
        return from_proto(model, lenient=lenient)
    if is_ir_model(model):
        return _from_ir(model)
    kind = type(model).__name__
    raise TypeError(f"A model is an onnx.ModelProto, an onnx_ir.Model or a path, not {kind}.")


def is_ir_model(model: object) -> bool:
    """Whoever has one has imported onnx_ir, which is too slow to import for nothing."""
    return "onnx_ir" in sys.modules and isinstance(model, sys.modules["onnx_ir"].Model)


def as_model(graph: Graph, as_ir: bool) -> Any:
    if not as_ir:
        return to_proto(graph)
    import onnx_ir

    return onnx_ir.from_proto(to_proto(graph))


def _from_ir(model: onnx_ir.Model) -> Graph:
    import onnx_ir

    weights = (each.const_value for graph in model.graphs() for each in graph.initializers.values())
    folders = (each.base_dir for each in weights if isinstance(each, onnx_ir.ExternalTensor))
    find_file = partial(beside, Path(next(folders, ""), "model.onnx"))
    return from_proto(onnx_ir.to_proto(model), TensorReader(find_file))


def rules_of(rules: Rules) -> list[Rule]:
    """From rules, names of rules and sets, equations, and paths of rule files."""
    names: list[str] = []
    own: list[Rule] = []
    given = [rules] if isinstance(rules, Rule | str | os.PathLike) else rules
    for number, each in enumerate(given):
        if isinstance(each, Rule) and RULES.get(each.name) is each:
            names.append(each.name)
        elif isinstance(each, Rule):
            own.append(each)
        elif isinstance(each, str) and "=>" in each:
            own += parse_equations(each, stem=f"equation_{number + 1}" if own else "equation")
        elif isinstance(each, os.PathLike) or each.lower().endswith((".py", ".txt")):
            own += load_rule_files([Path(each)])
        else:
            names += each.split(",")
    if len({rule.name for rule in own}) < len(set(own)):
        raise BadInput("Two of these rules have the same name.")
    return select([*names, "user"], own)


def names_of(names: Names) -> frozenset[str]:
    """From a list, or from text with commas."""
    text = names if isinstance(names, str) else ",".join(names)
    return frozenset(text.replace(",", " ").split())


def settings_of(inputs: Inputs) -> InputSettings:
    if isinstance(inputs, InputSettings):
        return inputs
    try:
        return InputSettings(arrays={name: np.array(each) for name, each in (inputs or {}).items()})
    except ValueError as error:
        raise BadInput(
            "Each input must be one array. Sequence inputs are always guessed."
        ) from error
