"""Step through what another tool did to a model."""

from engine.diff.comparing import (
    compare,
    compare_result,
    compare_through,
    convert_in_steps,
    names_of,
)
from engine.diff.comparison import Comparison, Finding
from engine.diff.mending import Mended, mend
from engine.diff.pairing.interface import fitting
from engine.diff.reopening import Reopened, reopen
from engine.diff.steps.cutting import Progress, quietly
from engine.diff.steps.validity import same_computation
from engine.diff.tools.running import TOOLS, NoModel, Tool, opened
