"""Why a rule does not fire: at one node, or anywhere in the model."""

from engine.explain.explainer import Explainer
from engine.explain.finding import Finding, State, Survey
from engine.explain.inspection import (
    NodeDetails,
    Operand,
    Result,
    Statistics,
    inspect_node,
    search_nodes,
    search_removed,
    statistics,
)
from engine.explain.marks import marked
from engine.explain.names import find_node
from engine.explain.provenance import Provenance, provenance
