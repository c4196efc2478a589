"""Step through what another tool did to a model."""

from engine.diff.comparing import (
    compare,
    compare_result,
    compare_through,
    convert_in_steps,
    names_of,
)
from engine.diff.comparison import Comparison, Finding
from engine.diff.expected import Expected, against_expected
from engine.diff.pairing.interface import fitting
from engine.diff.pairing.pairs import Pairing
from engine.diff.reopening import Reopened, reopen
from engine.diff.steps.copier import Copier
from engine.diff.steps.cutting import Progress, quietly
from engine.diff.steps.headers import joint_header, with_joint_header
from engine.diff.steps.patches import Patcher
from engine.diff.steps.validity import Numbering, same_computation
from engine.diff.tools.own_passes import tool_for
from engine.diff.tools.running import TOOLS, NoModel, Tool, opened
