"""B with some of its steps undone: the cheapest choice that meets an accuracy budget."""

from engine.mending.budget import Budget, Metric
from engine.mending.mended import Mended, mend
from engine.mending.search import Answer, Point, Search
from engine.mending.trials import effects, is_cheap
