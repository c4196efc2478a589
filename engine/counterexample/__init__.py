"""Search small graphs, built from a rule's pattern, for one on which the rule is wrong."""

from engine.counterexample.findings import Counterexample, Findings
from engine.counterexample.search import search

__all__ = ["Counterexample", "Findings", "search"]
