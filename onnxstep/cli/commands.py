"""The commands as one program. Each is the function of its name, in the module of its name."""

from importlib import import_module

import typer

_COMMANDS = ("app", "optimize", "diff", "diagnose", "reduce", "rules", "explain", "check", "replay")


def program(wanted: str = "") -> typer.Typer:
    """With the `wanted` command alone, if there is one of that name, as imports take time."""
    made = typer.Typer(
        help="A debugger for ONNX graph rewrites.",
        callback=lambda: None,  # else a lone command would be the program
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        made.command()(getattr(import_module(f"onnxstep.cli.{name}"), name))
    return made
