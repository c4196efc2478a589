"""Infers each value's dtype, symbolic shape, and the content of shape vectors."""

from engine.shapes.infer import Changes, infer_all, infer_anew, infer_changes, infer_pinned
from engine.shapes.layout import sliced_indices
from engine.shapes.node_facts import node_facts, why_it_cannot_run
from engine.shapes.wide import ignores_content, keeps_its_facts
