"""The stages of a reduction, in order."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from engine.check import free_dims
from engine.reduction.anonymous import anonymize
from engine.reduction.draft import Draft, type_of
from engine.reduction.fewer_nodes import drop_nodes
from engine.reduction.reduction import Reduction
from engine.reduction.smaller_sizes import shrink_sizes


def reduce(reduction: Reduction, anonymous: bool = False) -> None:
    """Its start has the fault. If this is interrupted, `reduction.best` is the smallest so far."""
    if free_dims(reduction.best.graph) and reduction.best.graph.nodes and not reduction.hides_sizes:
        draft = Draft.of(reduction.best)
        fixed = {n: type_of(v) for n, v in draft.values.items() if isinstance(v, np.ndarray)}
        reduction.attempt("fix_sizes", replace(draft, inputs={**draft.inputs, **fixed}))
    drop_nodes(reduction, reduction.suspects)
    shrink_sizes(reduction)
    if anonymous:
        anonymize(reduction)
