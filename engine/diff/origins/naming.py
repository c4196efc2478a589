"""Name a change after the rule that makes the same one, or else by its ops, and explain it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from engine.check import relative_error
from engine.diff.origins.causes import causes_of
from engine.diff.origins.declining import declining_rule
from engine.diff.pairing.pairs import Pairing
from engine.diff.steps.changes import Change
from engine.diff.steps.cutting import Checked
from engine.diff.steps.patches import Made
from engine.model import Array, Node, is_float
from engine.pattern import Check, Status
from engine.rewrite import Attempt, Rule
from engine.stepping import Origin

_MOST_OPS = 5
_TRIES_FOR_A_KIND = 3


class Namer:
    def __init__(self, pairing: Pairing, rules: Sequence[Rule], tool: str) -> None:
        self.pairing, self.a, self.rules, self.tool = pairing, pairing.a, rules, tool
        self._failures: Counter[Hashable] = Counter()
        self._last: dict[Hashable, Rule] = {}

    def origin(self, made: Made, checked: Checked, passes: Sequence[str]) -> Origin:
        change, (alone, outcome) = made.change, checked
        if not (change.old.nodes or change.new.nodes or change.roots):
            name = f"opset {self.a.opset} → {self.pairing.b.opset}"
            reason = "Every node means the same in both opsets."
            return Origin(name, reason, made.patch.matched[0], tool=self.tool)
        old, new = made.removed or change.old.ops[-1:], made.added or change.new.ops[-1:]
        node = next(reversed([*made.patch.added, *made.patch.matched]))
        coarser = outcome.allowance.number_format
        checker, match = (
            self.pairing.recording.checker,
            None if coarser else self._same_change(change, made),
        )
        facts = causes_of(checker, alone.patch, outcome) if coarser else [*self._details(change)]
        if match and outcome.differs:
            facts.append(
                f"{match.rule.name} makes the same change here: compare its result with this one"
            )
        facts += [f"made by {', '.join(passes)}"] * bool(passes)
        notes = tuple(Check(Status.PASSED, text.__str__) for text in facts)
        if match:
            words = Origin.of(match)
            checks = tuple(check._replace(node=None) for check in words.checks)
            return Origin(
                words.name, words.reason, node, checks, notes, tool=self.tool, pattern=words.pattern
            )
        if outcome.differs and not coarser and (miss := declining_rule(self.a, change, self.rules)):
            assert miss.failure
            text = f"{miss.rule.name} declines here: {miss.failure.text}"
            notes = (Check(Status.FAILED, text.__str__, source=miss.failure.source), *notes)
        return Origin(*self._by_ops(change, old, new, coarser), node, notes=notes, tool=self.tool)

    def _by_ops(
        self, change: Change, old: list[Node], new: list[Node], coarser: str
    ) -> tuple[str, str]:
        who = self.tool or "The other tool"
        if coarser and old:
            return f"{_ops(old)} in {coarser}", f"From here on, this is computed in {coarser}."
        if self._is_reweighted(change):
            return f"{_ops(old)}: other weights", f"{who} changed weights, and nothing else."
        folded = any(self.pairing.constant(theirs) for _, theirs in change.roots)
        before = _ops(old) or ("Constant" if change.old.nodes else "nothing")
        after = _ops(new) or ("Constant" if folded else "nothing")
        return f"{before} → {after}", f"{who} made this change. No rule of ours makes it here."

    def _is_reweighted(self, change: Change) -> bool:
        old, new = change.old.ops, change.new.ops
        if not (len(old) == len(new) == 1 and old[0].kind == new[0].kind):
            return False
        pairs = list(zip(old[0].inputs, new[0].inputs, strict=False))
        others = [(a, b) for a, b in pairs if not (self.a.constant(a) and self.pairing.constant(b))]
        return (
            len(old[0].inputs) == len(new[0].inputs)
            and old[0].attrs == new[0].attrs
            and all(self.pairing.successor.get(a, "") == b for a, b in others)
            and len(others) < len(pairs)
        )

    def _details(self, change: Change) -> Iterator[str]:
        """How the attributes, operands and weights of one op have changed."""
        if not (change.old.ops and change.new.ops):
            return
        old, new = change.old.ops[-1], change.new.ops[-1]
        if old.kind != new.kind:
            return
        for key in {**old.attrs, **new.attrs}:
            if (was := old.attrs.get(key, "unset")) != (now := new.attrs.get(key, "unset")):
                yield f"{key}: {was!s:.60} → {now!s:.60}"
        successors = tuple(map(self.pairing.successor.get, old.inputs))
        if len(set(successors)) == 2 and successors[::-1] == new.inputs:
            yield "the operands are swapped"
        for ours, theirs in zip(old.inputs, new.inputs, strict=False):
            before, after = self.a.constant(ours), self.pairing.constant(theirs)
            if before and after and before != after:
                yield f'"{ours}": {weight_change(before.array, after.array)}'

    def _same_change(self, change: Change, made: Made) -> Attempt | None:
        """A kind of change that no rule has made several times over is not tried again."""
        if not (
            tips := [n for name, _ in change.roots if (n := self.a.producer(name))]
            or change.old.nodes[-1:]
        ):
            return None
        kind = (tuple(n.kind for n in change.old.nodes), tuple(n.kind for n in change.new.nodes))
        if self._failures[kind] >= _TRIES_FOR_A_KIND:
            return None
        wanted = Counter(node.kind for node in change.new.ops)
        folds = any(self.pairing.constant(theirs) for _, theirs in change.roots)
        for rule in dict.fromkeys([*filter(None, [self._last.get(kind)]), *self.rules]):
            attempt = rule.attempt(self.a, tips[0]) if rule.starts_at(tips[0]) else None
            if attempt and (patch := attempt.patch):
                gone = {node for node in patch.removed if not node.tensor}
                covered = gone | set(patch.matched) >= set(made.removed) or not wanted
                same_ops = Counter(n.kind for n in patch.added if not n.tensor) == wanted
                constants = {n.outputs[0] for n in patch.added if n.tensor}
                gives_constant = any(
                    n in constants or self.a.constant(n) for _, n in patch.replaced
                )
                if covered and same_ops and gives_constant == folds:
                    self._last[kind] = rule
                    return attempt
        self._failures[kind] += 1
        return None


def _ops(nodes: list[Node]) -> str:
    counts = Counter(node.op_type for node in nodes)
    parts = [op if count == 1 else f"{count} {op}" for op, count in counts.items()]
    if len(parts) > _MOST_OPS:
        parts[_MOST_OPS - 2 : -1] = ["…"]
    return " + ".join(parts)


def weight_change(before: Array, after: Array) -> str:
    if before.shape != after.shape or before.dtype != after.dtype:
        return f"{before.dtype}{list(before.shape)} → {after.dtype}{list(after.shape)}"
    if before.size <= 4 or not is_float(before.dtype):
        return " → ".join(np.array2string(s.reshape(-1), threshold=8) for s in (before, after))
    old, new = (each.reshape(-1).astype(np.float64) for each in (before, after))
    moved = np.flatnonzero((old != new) & ~(np.isnan(old) & np.isnan(new)))
    if not moved.size:
        return "only the signs of zeros, or the bits of NaNs"
    with np.errstate(all="ignore"):
        factor = float((old @ new) / (old @ old))
        if factor != 1 and relative_error([(old * factor, new)]) < min(1e-3, abs(factor - 1) / 100):
            return f"every element is multiplied by {factor:.4g}"
        worst = moved[np.nan_to_num(np.abs(old - new)[moved], nan=np.inf).argmax()]
    place = [int(each) for each in np.unravel_index(worst, before.shape)]
    return (
        f"{moved.size:,} of {old.size:,} elements changed, by {relative_error([(old, new)]):.2g} "
        f"of the norm; most at {place}, {old[worst]:.4g} → {new[worst]:.4g}"
    )
