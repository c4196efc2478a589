"""The command line. Exit 0 when done, 1 for a finding, 2 for bad input."""

import io
import sys

import typer

from engine import BadInput
from ui.commands.app import app
from ui.commands.check import check
from ui.commands.explain import explain
from ui.commands.optimize import optimize
from ui.commands.replay import replay
from ui.commands.rules import rules
from ui.terminal import warn

cli = typer.Typer(
    help="A debugger for ONNX graph rewrites.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (app, optimize, rules, explain, check, replay):
    cli.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="onnxstep")
    except BadInput as error:
        warn(f"error: {error}")
        sys.exit(2)


if __name__ == "__main__":
    main()
