"""onnxruntime's passes: which of them made each step, and which to switch off for a cure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import compress

import onnx.parser

from engine.diff.steps.patches import Made
from engine.diff.tools.running import ToolRun

# The log names only the pass that applies these rules. It ignores a name that it does not know.
_RULES = [
    "EliminateIdentity",
    "EliminateSlice",
    "UnsqueezeElimination",
    "EliminateDropout",
    "ExpandElimination",
    "CastElimination",
    "CastChainElimination",
    "PreShapeNodeElimination",
    "NoopElimination",
    "DivMulFusion",
    "FuseReluClip",
    "GemmSumFusion",
    "GemmTransposeFusion",
    "NotWhereFusion",
    "ConvAddFusion",
    "ConvMulFusion",
    "ConvBNFusion",
    "Pad_Fusion",
    "MatMul_BatchNormalization_Fusion",
    "LabelEncoderFusion",
    "ClipQuantRewrite",
    "ReluQuantRewrite",
]
_OF_RULES = "_RuleBasedTransformer"
_TRIVIAL = '<ir_version: 8, opset_import: ["" : 18]> g (float[1] x) => (float[1] y) { y = Neg(x) }'

Ops = set[tuple[str, str]]  # each node's op and first output


class Passes:
    def __init__(self, run: ToolRun) -> None:
        self.run = run
        # A model that fails to load ends the log early, so the full list comes from another.
        known = run.optimize((), source=onnx.parser.parse_model(_TRIVIAL).SerializeToString())[1]
        target, logged, _ = run.optimize(())
        target.unlink(missing_ok=True)
        self.all = [*_RULES, *(known | logged)]
        changing = [name for name, changed in logged.items() if changed]
        groups = [name for name in changing if name.endswith(_OF_RULES)]
        self._candidates = [*_RULES * bool(groups), *(n for n in changing if n not in groups)]
        self.changing: list[str] = []

    def makers(self, steps: Sequence[Made]) -> list[list[str]]:
        """Switch the passes on one after another, and see when each step's nodes come and go."""
        ops_after, found = cache(self._ops_after), [list[str]() for _ in steps]
        spans = [(0, len(self._candidates))]
        while spans:
            start, end = spans.pop()
            if start == end or (end - start > 1 and self._are_idle_rules(start, end, ops_after)):
                continue
            if end - start > 1:
                spans += [((start + end) // 2, end), (start, (start + end) // 2)]
            elif (name := self._candidates[start]) not in _RULES or ops_after(start) != ops_after(
                end
            ):
                self.changing.append(name)
                if (before := ops_after(start)) and (after := ops_after(end)):
                    for passes in compress(found, _changed(before, after, steps)):
                        passes.append(name)
        return found

    def _are_idle_rules(self, start: int, end: int, ops_after: Callable[[int], Ops]) -> bool:
        return self._candidates[end - 1] in _RULES and ops_after(start) == ops_after(end)

    def _ops_after(self, count: int) -> Ops:
        """With the first `count` candidates alone. Empty if that model does not load."""
        on = self._candidates[:count]
        off = [name for name in self.all if name not in on and not name.endswith(_OF_RULES)]
        target, _, error = self.run.optimize(off)
        ops: Ops = set() if error else self.run.call("ops_in", str(target))
        for path in self.run.folder.glob(f"{target.name}*"):
            path.unlink()
        return ops

    def cure(self, suspects: Sequence[str], is_cured: Callable[[Sequence[str]], bool]) -> list[str]:
        """The fewest passes to do without. Empty if doing without all of them does not help."""
        for name in dict.fromkeys([*suspects, *self.changing]):
            if is_cured([name]):
                return [name]
        single = [name for name in self.all if not name.endswith(_OF_RULES)]
        for names in (single, self.all):
            if is_cured(names):
                return _needed([], list(dict.fromkeys([*suspects, *names])), is_cured)
        return []


def _needed(
    given: list[str], names: list[str], is_cured: Callable[[Sequence[str]], bool]
) -> list[str]:
    """Those of `names` that a cure needs on top of `given`. All of them together do cure."""
    if len(names) == 1:
        return names
    left, right = names[: len(names) // 2], names[len(names) // 2 :]
    for half in (left, right):
        if is_cured([*given, *half]):
            return _needed(given, half, is_cured)
    from_right = _needed([*given, *left], right, is_cured)
    return [*_needed([*given, *from_right], left, is_cured), *from_right]


def _changed(before: Ops, after: Ops, steps: Sequence[Made]) -> Iterator[bool]:
    """Made-up names change from run to run, so a new node counts only if its op has gained."""
    gained = Counter(op for op, _ in after) - Counter(op for op, _ in before)
    gone, came = before - after, {each for each in after - before if each[0] in gained}
    for made in steps:
        old, new = (
            {(n.op_type, n.outputs[0]) for n in s} for s in (made.removed, made.change.new.ops)
        )
        yield bool(gone & old or came & new)
