"""Prove a rule with Z3, or find the value that breaks it. Only the worker imports `solver/`."""

from engine.proof.proving import prove
from engine.proof.result import Proof, ProofStatus
