"""A whole run at a glance: the model's modules, the steps in groups, and what is left."""

from engine.errors import Remedy
from engine.overview.groups import Group, Kind, Ops, groups, kind_of, spelled
from engine.overview.leftovers import Leftover, leftovers, open_matches, switched_off
from engine.overview.modules import Modules, Path, Placement, named_modules, prefixes, where
