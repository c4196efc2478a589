"""Infers each value's dtype, symbolic shape, and the content of shape vectors."""

from engine.shapes.infer import Changes, infer_all, infer_changes, infer_pinned
from engine.shapes.layout import sliced_indices
from engine.shapes.node_facts import node_facts, why_it_cannot_run

__all__ = [
    "Changes",
    "infer_all",
    "infer_changes",
    "infer_pinned",
    "node_facts",
    "sliced_indices",
    "why_it_cannot_run",
]
