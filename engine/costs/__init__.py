"""Was it worth it? Estimated costs for every step, and measured latency on request."""

from engine.costs.branches import Parting, branch_ends, parting
from engine.costs.latency import Spread, Timing, measure
from engine.costs.ledger import Cost, Ledger
