"""The stepper, its open matches, its history, and runs."""

from engine.stepping import optimizer
from engine.stepping.agenda import Agenda
from engine.stepping.blame import blame, error_growth
from engine.stepping.fork import Fork
from engine.stepping.history import Step
from engine.stepping.near_miss import NearMiss
from engine.stepping.optimizer import Optimized, optimize
from engine.stepping.origin import Origin
from engine.stepping.run import Breakpoints, Reason, Stop, run, step_limit
from engine.stepping.stepper import NOT_CHECKED_YET, Stepper

__all__ = [
    "NOT_CHECKED_YET",
    "Agenda",
    "Breakpoints",
    "Fork",
    "NearMiss",
    "Optimized",
    "Origin",
    "Reason",
    "Step",
    "Stepper",
    "Stop",
    "blame",
    "error_growth",
    "optimize",
    "optimizer",
    "run",
    "step_limit",
]
