"""Users' own rules: Python files, and .txt files of equations. They form the set `user`."""

from __future__ import annotations

import linecache
import re
import sys
import threading
import traceback
from collections.abc import Iterable
from contextlib import suppress
from importlib import invalidate_caches
from importlib.util import cache_from_source, decode_source
from pathlib import Path
from types import ModuleType

import numpy as np

from engine import BadInput, Rule, limits, need, op, rule
from engine.equation import EquationError, parse_equations
from engine.errors import brief
from engine.pattern import PatternError
from engine.rewrite import OutOfTime, within

MAX_FILE_BYTES = 2**22
_OUR_PACKAGES = ("engine", "onnxstep", "rules")
_READY_NAMES = {"rule": rule, "op": op, "need": need, "np": np}


def load_rule_files(paths: Iterable[str | Path]) -> list[Rule]:
    """The rules of these files, in order. A Python file is run. Raises BadInput."""
    found: dict[str, tuple[Rule, Path]] = {}
    for path in {Path(each).resolve(): Path(each) for each in paths}.values():
        for each in _load(path):
            earlier, earlier_path = found.setdefault(each.name, (each, path))
            if earlier is not each:
                raise BadInput(f"Both {earlier_path} and {path} have a rule {each.name}.")
    return [each for each, _ in found.values()]


class WatchedRuleFiles:
    """Rule files that are loaded again when they are saved. Threads may share one.

    After a broken save `rules` stay as they were, and `error` says what is wrong.
    """

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self.paths = [Path(each) for each in paths]
        self.rules: list[Rule] = []
        self.error = ""
        self.version = 0  # rises with every save, good or broken
        self._helpers: dict[str, Path] = {}  # the modules beside them that they import
        self._stamps = {path: _stamp(path) for path in self.paths}
        self._lock = threading.Lock()
        self._load()

    def refresh(self) -> int:
        """Load the files if one has changed, and give `version`. Else it costs a `stat` each."""
        with self._lock:
            if any(_stamp(path) != stamp for path, stamp in self._stamps.items()):
                self._load()
            return self.version

    def _load(self) -> None:
        for name, path in self._helpers.items():
            sys.modules.pop(name, None)
            with suppress(OSError):  # bytecode is taken for fresh if size and second agree
                Path(cache_from_source(str(path))).unlink()
        invalidate_caches()
        self._stamps, before = {path: _stamp(path) for path in self._stamps}, set(sys.modules)
        try:
            self.rules, self.error = load_rule_files(self.paths), ""
        except BadInput as error:
            self.error = str(error)
            self._helpers |= _failed_imports(self.paths, error.__cause__)
        self._helpers |= _modules_beside(self.paths, sys.modules.keys() - before)
        self._stamps = {path: _stamp(path) for path in self._helpers.values()} | self._stamps
        self.version += 1


def _modules_beside(rule_files: list[Path], names: Iterable[str]) -> dict[str, Path]:
    """Those that were found through a rule file's folder, with their files."""
    found = {}
    for name in names:
        file, package = Path(getattr(sys.modules[name], "__file__", "") or ""), name.split(".")[0]
        homes = (each.absolute().parent / package for each in rule_files)
        is_beside = any(file.is_relative_to(h) or file == h.with_suffix(".py") for h in homes)
        if is_beside and package not in _OUR_PACKAGES:
            found[name] = file
    return found


def _failed_imports(rule_files: list[Path], error: BaseException | None) -> dict[str, Path]:
    """The modules beside the rule files that raised `error`, or that it misses."""
    frames = traceback.walk_tb(error.__traceback__ if error else None)
    files = [Path(frame.f_code.co_filename) for frame, _ in frames]
    if isinstance(error, SyntaxError) and error.filename:
        files.append(Path(error.filename))
    found = {}
    for folder in (each.absolute().parent for each in rule_files):
        if isinstance(error, ModuleNotFoundError) and error.name:
            files.append(folder / f"{error.name.replace('.', '/')}.py")
        for file in (each for each in files if each.is_relative_to(folder)):
            parts = file.relative_to(folder).with_suffix("").parts
            if parts[0] not in _OUR_PACKAGES:
                found[".".join(parts).removesuffix(".__init__")] = file
    return found


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _load(path: Path) -> list[Rule]:
    suffix = path.suffix.lower()
    if suffix not in (".py", ".txt"):
        raise BadInput(f"{path} is no rule file: those are Python (.py) or equations (.txt).")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BadInput(f"{path} is over {MAX_FILE_BYTES >> 20} MB, the limit for a rule file.")
        data = path.read_bytes()
        text = data.decode("utf-8-sig") if suffix == ".txt" else decode_source(data)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, SyntaxError) as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    rules = _equations(text, path) if suffix == ".txt" else _python_rules(text, path)
    is_commented_out = suffix == ".txt" and text.strip()
    if not (rules or is_commented_out):
        wanted = "equation" if suffix == ".txt" else "@rule function and no onnxscript RewriteRule"
        raise BadInput(f"{path} has no {wanted}.")
    return rules


def _equations(text: str, path: Path) -> list[Rule]:
    try:
        return parse_equations(text, str(path), stem=re.sub(r"\W", "_", path.stem))
    except EquationError as error:
        raise BadInput(f"{path}, {error}\n{error.pointer}") from error


def _python_rules(text: str, path: Path) -> list[Rule]:
    file = str(path.absolute())
    module = ModuleType(f"onnxstep_rule_file_{path.stem}")
    vars(module).update(_READY_NAMES, __file__=file)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    if (folder := str(path.absolute().parent)) not in sys.path:
        sys.path.append(folder)  # so that the file can import its neighbours
    # Explanations quote the text that was loaded, whatever is saved afterwards.
    loaded = linecache.cache.get(file)
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    try:
        code = compile(text, file, "exec", dont_inherit=True)
        within(limits.RULE_FILE_SECONDS, lambda: exec(code, vars(module)))
        rules = _rules_in(module)
        for each in rules:
            _ = each.source_text, each.digest  # they are kept, for steps that outlast a save
        return rules
    except (Exception, SystemExit, OutOfTime) as error:
        message = _describe(error, path, file)
        if loaded:
            linecache.cache[file] = loaded
        raise BadInput(message) from error


def _rules_in(module: ModuleType) -> list[Rule]:
    things = vars(module)
    rules = list(dict.fromkeys(each for each in things.values() if isinstance(each, Rule)))
    if "onnxscript.rewriter" in sys.modules:  # else the file can have no such rule
        from engine.onnxscript_bridge import onnxscript_rules

        rules += onnxscript_rules(things)
    return rules


def _describe(error: BaseException, path: Path, file: str) -> str:
    """The error, at the last line of the rule file that led to it."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == file]
    problem = f"{type(error).__name__}: {brief(error)}"
    if isinstance(error, SyntaxError) and error.filename == file:
        lines, problem = [error.lineno or 1], f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, OutOfTime):
        problem = (
            f"it was stopped after {limits.RULE_FILE_SECONDS} s, and may be in an endless loop"
        )
    elif isinstance(error, PatternError):
        problem = f"in the pattern, {error}"
    elif isinstance(error, BadInput):
        problem = str(error)
    elif isinstance(error, ModuleNotFoundError) and error.name == "onnxscript":
        problem += ". Install it with: pip install onnxscript"
    if not lines:
        return f"{path}: {problem}"
    return f"{path}, line {lines[-1]}: {problem}\n    {linecache.getline(file, lines[-1]).strip()}"
