"""Search small graphs, built from a rule's pattern, for one on which the rule is wrong."""

from engine.counterexample.findings import Counterexample, Findings, numbers
from engine.counterexample.search import INSTANCES, search

__all__ = ["INSTANCES", "Counterexample", "Findings", "numbers", "search"]
