"""The solver's worker. It is run as a script, and finds the package beside it."""

import sys
from pathlib import Path

if (_HOME := str(Path(__file__).parents[3])) not in sys.path:  # as in a checkout
    sys.path.insert(0, _HOME)

from engine.proof.solver.deciding import decide

__all__ = ["decide"]
