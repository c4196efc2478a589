"""Shrink a model while it keeps a fault."""

from engine.reduction.draft import Sample
from engine.reduction.reducing import reduce
from engine.reduction.reduction import Holds, Reduction
from engine.reduction.starts import NoFault, while_broken_by, while_diagnosed, while_true
