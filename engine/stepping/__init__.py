"""The stepper, its open matches, its history, and runs."""

from engine.stepping import optimizer
from engine.stepping.agenda import Agenda
from engine.stepping.blame import blame, culprit, error_growth
from engine.stepping.fork import Fork
from engine.stepping.history import Step
from engine.stepping.near_miss import NearMiss
from engine.stepping.optimizer import Faults, Optimized, optimize
from engine.stepping.origin import Origin
from engine.stepping.outputs import judge_outputs
from engine.stepping.pins import PIN, parse_pins, pin_dim, pin_dims
from engine.stepping.run import Breakpoints, Reason, Stop, run
from engine.stepping.shortfalls import Remainder, forbidden_left, shortfalls
from engine.stepping.stepper import NOT_CHECKED_YET, Stepper
from engine.stepping.target import Target
from engine.stepping.timing import Finding, Timing, Trial, is_faster
