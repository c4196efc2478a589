"""What the server was started with: the words after `streamlit run app.py --`."""

import argparse
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NoReturn

from engine import BadInput, InputSettings
from engine.diff import Tool, tool_for
from onnxstep.catalogue.rule_files import WatchedRuleFiles
from onnxstep.ui.state.choice import DEFAULT_RULES


@dataclass(frozen=True)
class Options:
    model: Path | None
    rule_files: WatchedRuleFiles
    rules: tuple[str, ...]  # names of sets and rules
    inputs: InputSettings  # for `model`
    through: Tool | None  # which may be the user's own code
    lessons: Path | None  # a teacher's own folder
    settings: tuple[str, ...]  # what was given for --rules and --inputs


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"The app was started with {message}.\n{self.format_usage()}")


@cache
def options() -> Options:
    parser = _Parser(prog="streamlit run app.py --", add_help=False)
    parser.add_argument("model", nargs="?", type=Path)
    parser.add_argument("--rule-file", action="append", type=Path, default=[])
    parser.add_argument("--rules", default=",".join(DEFAULT_RULES))
    parser.add_argument("--inputs", action="append", type=Path, default=[])
    parser.add_argument("--lessons", type=Path)
    parser.add_argument("--through", type=tool_for)
    given = parser.parse_args()
    rules = tuple(given.rules.replace(",", " ").split())
    inputs = InputSettings().with_files(given.inputs)
    model, files = given.model and given.model.absolute(), WatchedRuleFiles(given.rule_file)
    settings = (*rules, *(str(path.absolute()) for path in given.inputs))
    return Options(model, files, rules, inputs, given.through, given.lessons, settings)


def tool_named(text: str) -> Tool:
    """A page or a trace can name no code but that of the server's own command line."""
    given = options().through
    return given if given and given.text == text else Tool.named(text)
