"""What is known of a rule after the search and the solver, in words that claim no more."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from engine.counterexample import Findings


class ProofStatus(StrEnum):
    PROVED = "proved"
    PROVED_OVER_REALS = "proved_over_reals"
    REFUTED = "refuted"
    NOT_PROVED = "not_proved"

    @property
    def words(self) -> str:
        return self.value.replace("_over_", " over the ").replace("_", " ")

    @property
    def is_proof(self) -> bool:
        return self in (ProofStatus.PROVED, ProofStatus.PROVED_OVER_REALS)

    def statement(self, scope: str) -> str:
        return f"{self.words.capitalize()}: {scope}"


@dataclass
class Proof(Findings):
    status: ProofStatus = ProofStatus.NOT_PROVED
    scope: str = ""  # what the status covers, or why there is no proof

    @property
    def statement(self) -> str:
        return self.status.statement(self.scope)

    @property
    def summary(self) -> str:
        return f"{self.searched} {self.statement}" if self.passed else self.searched


@dataclass(frozen=True)
class Scope:
    exact_types: Collection[str]
    real_types: Collection[str]
    shapes: int | None  # None: all
    kept_weights: bool
    kept_inputs: bool
    is_rounded: bool

    def __str__(self) -> str:
        shapes = f"{self.shapes} shape{'s' * (self.shapes != 1)}" if self.shapes else "all shapes"
        senses = {"bit for bit": self.exact_types, "over the reals": self.real_types}
        types = "; ".join(f"{how} in {_listed(each)}" for how, each in senses.items() if each)
        sentences = [f"for all values, on {shapes}: {types}."]
        if self.real_types:
            sentences.append("Floats can differ by rounding, overflow or NaN.")
        if self.is_rounded:
            sentences.append("New constants are right up to their rounding.")
        if self.shapes:
            kept = ["weights"] * self.kept_weights + ["indices"] * self.kept_inputs
            said = f"{', '.join(kept)} and settings" if kept else "settings"
            sentences.append(f"{said.capitalize()} kept their drawn values.")
        else:
            sentences.append("Broadcasting was searched, not proved.")
        return " ".join(sentences)


def _listed(types: Collection[str]) -> str:
    return ", ".join(sorted(types, key=lambda name: (name.rstrip("0123456789"), len(name), name)))
