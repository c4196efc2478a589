"""The command line. Exit 0 when done, 1 for a finding, 2 for bad input."""

import gc
import io
import signal
import sys

import typer

from engine import BadInput
from onnxstep.cli.app import app
from onnxstep.cli.check import check
from onnxstep.cli.diff import diff
from onnxstep.cli.explain import explain
from onnxstep.cli.optimize import optimize
from onnxstep.cli.replay import replay
from onnxstep.cli.rules import rules
from onnxstep.wording.terminal import warn

cli = typer.Typer(
    help="A debugger for ONNX graph rewrites.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (app, optimize, diff, rules, explain, check, replay):
    cli.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.freeze()  # what was imported stays, so no collection need look at it
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a half-written file goes
    try:
        cli(prog_name="onnxstep")
    except BadInput as error:
        warn(f"error: {error}")
        sys.exit(2)
