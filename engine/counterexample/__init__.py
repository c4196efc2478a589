"""Search small graphs, built from a rule's pattern, for one on which the rule is wrong."""

from engine.counterexample.builder import Builder
from engine.counterexample.choices import Choices
from engine.counterexample.findings import Counterexample, Findings, numbers
from engine.counterexample.instance import Hints, Instance, Misfit
from engine.counterexample.judge import NoEvidence
from engine.counterexample.search import INSTANCES, search, trial_of
