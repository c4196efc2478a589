"""All the commands, as one program."""

import typer

from onnxstep.cli.app import app
from onnxstep.cli.check import check
from onnxstep.cli.diagnose import diagnose
from onnxstep.cli.diff import diff
from onnxstep.cli.explain import explain
from onnxstep.cli.optimize import optimize
from onnxstep.cli.reduce import reduce
from onnxstep.cli.replay import replay
from onnxstep.cli.rules import rules

cli = typer.Typer(
    help="A debugger for ONNX graph rewrites.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (app, optimize, diff, diagnose, reduce, rules, explain, check, replay):
    cli.command()(command)
