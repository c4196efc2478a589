"""A mended model, and how to have the user's own quantiser make it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from engine.check import Outcome
from engine.diff import Comparison, Finding
from engine.mending.mixing import Mixer
from engine.mending.pairs import Role
from engine.model import Graph


@dataclass(frozen=True)
class Mended:
    graph: Graph
    undone: list[Finding]  # with those that cannot be taken without the chosen ones
    outputs: Outcome  # against A's
    exclude: list[str]  # the names of A's nodes that the converter has to leave alone
    is_float16: bool  # so that it is the float16 converter, and no quantiser

    @property
    def runs(self) -> bool:
        """False if A runs and this model does not."""
        return not self.outputs.differs or bool(self.outputs.differences)


def mend(comparison: Comparison, chosen: Collection[Finding]) -> Mended:
    """B with the `chosen` steps undone."""
    mixer, checker = Mixer(comparison), comparison.stepper.checker
    assert checker
    graph, undone = mixer.without(chosen)
    left_out = set(undone)
    taken = [each.step.outcome for each in comparison.findings if each not in left_out]
    converted = [
        f for f in undone if f.number_format and mixer.pairs.roles[f] is not Role.BYSTANDER
    ]
    names = dict.fromkeys(name for each in converted for name in _node_names(each) if name)
    is_float16 = any(each.number_format == "float16" for each in converted)
    return Mended(graph, undone, checker.on(graph).check_outputs(taken), list(names), is_float16)


def _node_names(finding: Finding) -> Iterator[str]:
    is_dynamic = any(node.kind == "MatMulInteger" for node in finding.change.new.ops)
    for node in finding.change.old.ops:
        yield node.name
        if node.name and node.kind == "Gemm" and is_dynamic:  # quantize_dynamic renames it first
            yield f"{node.name}_MatMul"
