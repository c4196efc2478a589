"""What the server was started with: the words after `streamlit run app.py --`."""

import argparse
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rules.files import WatchedRuleFiles


@dataclass(frozen=True)
class Options:
    model: Path | None
    rule_files: WatchedRuleFiles
    lessons: Path | None  # a teacher's own folder


@cache
def options() -> Options:
    parser = argparse.ArgumentParser(prog="streamlit run app.py --")
    parser.add_argument("model", nargs="?", type=Path)
    parser.add_argument("--rule-file", action="append", type=Path, default=[])
    parser.add_argument("--lessons", type=Path)
    given = parser.parse_args()
    return Options(given.model, WatchedRuleFiles(given.rule_file), given.lessons)
