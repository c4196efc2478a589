"""`onnxstep app`"""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from engine import BadInput, InputSettings, load
from engine.check import fixed_dims
from engine.diff import tool_for
from onnxstep.catalogue.rule_files import load_rule_files
from onnxstep.cli.options import Inputs, RuleFiles
from rules import select

_ENTRY = Path(__file__).parents[1] / "ui" / "entry"


def app(
    model: Annotated[
        Path | None, typer.Argument(metavar="[MODEL]", help="Open this and not a sample.")
    ] = None,
    rule_files: RuleFiles = None,
    rules: Annotated[
        str | None,
        typer.Option(help="Rule and set names, comma-separated. [default: default,user]"),
    ] = None,
    inputs: Inputs = None,
    through: Annotated[
        str | None,
        typer.Option(
            metavar="TOOL", help="Compare MODEL through it; a FILE.py:NAME on every save."
        ),
    ] = None,
    lessons: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of your own lessons.")
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="0.0.0.0 lets others in. [default: 127.0.0.1]"),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=65535, help="[default: 8501, or the next free one]"),
    ] = None,
) -> None:
    """Step through the rewrites of a model in the browser."""
    # A mistake is told here, and not later in a browser.
    select(rules or "", load_rule_files(rule_files or []))
    if model:
        fixed_dims(load(model), InputSettings().with_files(inputs or []))
    elif inputs or through:
        raise BadInput(f"--{'inputs' if inputs else 'through'} needs a MODEL.")
    if through:
        tool_for(through)
    if lessons and not lessons.is_dir():
        raise BadInput(f"{lessons} is not a folder.")

    given = {"rules": rules, "lessons": lessons, "through": through}
    arguments = [f"--{name}={value}" for name, value in given.items() if value]
    arguments += [f"--inputs={path}" for path in inputs or []]
    arguments += [f"--rule-file={path}" for path in rule_files or []]
    _serve([*arguments, *([str(model.absolute())] if model else [])], host, port)


def _serve(arguments: list[str], host: str | None, port: int | None) -> None:
    defaults = dict(_settings(tomllib.loads((_ENTRY / "config.toml").read_text("utf-8"))))
    settings = {
        name: value for name, value in defaults.items() if _variable(name) not in os.environ
    }
    settings |= {"server.address": host} if host else {}
    settings |= {"server.port": port} if port else {}
    flags = [f"--{name}={value}" for name, value in settings.items()]

    from streamlit.web.cli import main as streamlit

    streamlit(["run", str(_ENTRY / "script.py"), *flags, "--", *arguments], prog_name="streamlit")


def _settings(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _variable(setting: str) -> str:
    """The environment variable by which the user may say otherwise."""
    return "STREAMLIT_" + re.sub(r"\.|(?<=[a-z])(?=[A-Z])", "_", setting).upper()
