"""Was it worth it? Estimated costs for every step, and measured time on request."""

from engine.costs.branches import Parting, branch_ends, parting
from engine.costs.fastest import Choice, Search
from engine.costs.ledger import Cost, Ledger
from engine.costs.profile import PRODUCTS, Profile
from engine.costs.stopwatch import Measurement, NotTimed, Stopwatch, measure
