"""Was it worth it? Estimated costs for every step, and measured latency on request."""

from engine.costs.branches import Fork, branch_ends, fork
from engine.costs.latency import Spread, Timing, measure
from engine.costs.ledger import Cost, Ledger

__all__ = ["Cost", "Fork", "Ledger", "Spread", "Timing", "branch_ends", "fork", "measure"]
