"""What an equation does with a match: test the condition, then build the replacement."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np

from engine.equation.functions import DTYPES, FUNCTIONS
from engine.equation.validate import op_kind
from engine.errors import CannotTell, Decline, InvalidRewrite
from engine.model import opsets
from engine.pattern import Budget, Check, Evaluator, Source, Value, everywhere, op, show
from engine.rewrite import operand_values, record, sentence, status_of

MAX_OUTPUTS = 256
_WORK_PER_OP = 50


class Body(Evaluator):
    def __init__(self, matched: Mapping[str, Any], budget: Budget | None = None) -> None:
        super().__init__({**DTYPES, **matched}, budget)

    def need(self, condition: ast.expr, source: Source) -> None:
        """Like `need`, once for each part of `a and b`."""
        if isinstance(condition, ast.BoolOp) and isinstance(condition.op, ast.And):
            for part in condition.values:
                self.need(part, source)
            return
        status, text = status_of(everywhere(self.value(condition))), ast.unparse(condition)

        def describe() -> str:
            return sentence(status, text, operand_values(condition, Body(self.names).value))

        record(Check(status, describe, f"needs {text}", source=source))

    def filled(self, number: ast.expr, result: Value) -> Any:
        """`full(0)` as the whole replacement: the result's shape, filled with that number."""
        fill = np.asarray(self.value(number)).astype(result.dtype)
        if result.shape.is_static:
            return op.Expand(fill, list(result.shape)) if result.rank else fill
        for each in self.names.values():
            is_operand = isinstance(each, Value) and each != result
            if is_operand and each.fact.shape is not None and each.shape == result.shape:
                return op.Expand(fill, op.Shape(each))
        raise CannotTell(f"cannot tell the shape to fill, {result.shape}, from any operand")

    def call(self, node: ast.Call) -> Any:
        arguments = list(self.values(node.args))
        if kind := op_kind(node.func, self.names):
            return self._build(kind, arguments, node.keywords)
        if isinstance(node.func, ast.Attribute):
            like = self.value(node.func.value)
            if not (isinstance(like, Value) and like.op_type):
                raise Decline(f"{ast.unparse(node.func.value)} does not come from an op")
            return self._build(like.op_type, arguments, node.keywords)
        name = ast.unparse(node.func)
        if name == "full":  # as an operand, a number broadcasts to any shape
            return arguments[0]
        for each in arguments:
            self.budget.pay_for_arrays(each)
        try:
            return FUNCTIONS[name](*arguments)
        except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
            raise InvalidRewrite(f"{name} cannot take {show(arguments)[1:-1]}") from error

    def _build(self, kind: str, inputs: list[Any], keywords: list[ast.keyword]) -> Any:
        self.budget.spend(_WORK_PER_OP)
        settings: dict[str, Any] = {}
        for keyword in keywords:
            found = self.value(keyword.value)
            if keyword.arg:
                settings[keyword.arg] = found
            elif isinstance(found, dict):
                settings = found | settings
            else:
                raise InvalidRewrite("** takes a node's attributes, as in **y.attrs")
        if names := self._newer_inputs(kind, len(inputs)):
            settings |= dict(zip(names[1:], inputs[1:], strict=False))
            inputs = inputs[:1]
        counts = [settings.get("outputs"), settings.get("num_outputs")]
        if kind == "Split" and settings.get("split") is not None:
            counts.append(np.size(settings["split"]))
        if kind == "Split" and not any(counts):
            raise InvalidRewrite("Split needs split=[...] or num_outputs")
        if not all(n is None or (isinstance(n, int) and 0 < n <= MAX_OUTPUTS) for n in counts):
            raise InvalidRewrite(f"an op has 1 to {MAX_OUTPUTS} outputs")
        return op[kind](*inputs, **settings)

    def _newer_inputs(self, kind: str, given: int) -> tuple[str, ...]:
        """The op's input names, if the model's opset has attributes for them: `Clip(x, 0, 6)`."""
        value = next((each for each in self.names.values() if isinstance(each, Value)), None)
        schema = opsets.schema(kind, value.opset) if value else None
        names = opsets.versions(kind)[-1].inputs if schema else ()
        return names if schema and schema.input_counts[-1] < given <= len(names) else ()
