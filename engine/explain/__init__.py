"""Why a rule does not fire: at one node, or anywhere in the model."""

from engine.explain.explainer import Explainer
from engine.explain.finding import Cause, Finding, State, Survey
from engine.explain.names import find_node

__all__ = ["Cause", "Explainer", "Finding", "State", "Survey", "find_node"]
