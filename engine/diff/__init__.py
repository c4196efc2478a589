"""Step through what another tool did to a model."""

from engine.diff.comparison import Comparison, Finding
from engine.diff.interface import fitting
from engine.diff.mending import Mended, mend
from engine.diff.through import compare_through, convert_in_steps
from engine.diff.tools import TOOLS, NoModel, Tool, opened
from engine.diff.validity import same_computation

__all__ = [
    "TOOLS",
    "Comparison",
    "Finding",
    "Mended",
    "NoModel",
    "Tool",
    "compare_through",
    "convert_in_steps",
    "fitting",
    "mend",
    "opened",
    "same_computation",
]
