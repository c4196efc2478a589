"""`onnxstep check`"""

from __future__ import annotations

import contextlib
import re
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engine import BadInput, Rule
from engine import save as save_model
from engine.equation import Equation, EquationError, parse_equations
from engine.files import atomic_file
from engine.runtime import POOL
from onnxstep.catalogue.rule_files import load_rule_files
from onnxstep.cli.app import app
from onnxstep.cli.options import RuleFiles
from onnxstep.wording.rule_warnings import rule_warnings
from onnxstep.wording.terminal import say, warn
from rules import select

if TYPE_CHECKING:
    from engine.counterexample import Counterexample, Findings


def check(
    rule: Annotated[
        str,
        typer.Argument(
            metavar="RULE_OR_EQUATION",
            help='Rule and set names, comma-separated, or an equation: "Sub(a, b) => Sub(b, a)".',
        ),
    ],
    rule_files: RuleFiles = None,
    instances: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Stop when this many have fired. [default: 200]"),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the first counterexample and its inputs here."),
    ] = None,
    open_it: Annotated[
        bool, typer.Option("--open", help="Open the first counterexample in the stepper.")
    ] = False,
) -> None:
    """Search small graphs for one on which a rule is wrong.

    Exit 1 if there is one, or if the rule never fired.
    """
    from onnxstep.wording.checking import check_rule

    POOL.warm_up()
    rules = _chosen(rule, load_rule_files(rule_files or []))
    if save and not (save.is_dir() or (save.parent.is_dir() and not save.exists())):
        raise BadInput(f"Cannot write into {save}: it is a file, or its parent does not exist.")
    for sentence in rule_warnings(rules):
        warn(f"warning: {sentence}")
    results = []
    for each in rules:
        results.append(findings := check_rule(each, instances))
        _report(findings, named=len(rules) > 1 or not isinstance(each, Equation))
    refuted = [each.counterexample for each in results if each.counterexample]
    passed = sum(each.passed for each in results)
    if len(rules) > 1:
        counts = f"{len(refuted)} refuted, {len(rules) - len(refuted) - passed} not checked"
        say(f"\n{len(rules)} rules: {passed} with no counterexample found, {counts}.")
    if refuted and (save or open_it):
        with tempfile.TemporaryDirectory() as temporary:
            _hand_over(refuted[0], save or Path(temporary), rule_files or [], bool(save), open_it)
    elif refuted:
        say("Add --open to see it in the stepper, or --save DIR to keep it.")
    if passed < len(rules):
        raise typer.Exit(1)


def _chosen(words: str, user_rules: Sequence[Rule]) -> list[Rule]:
    if "=>" not in words and words.lower().endswith((".py", ".txt")):
        command = shlex.join(["onnxstep", "check", "user", "--rule-file", words])
        raise BadInput(f"To check the rules of a file, write: {command}")
    try:
        is_equation = re.search(r"[(=]", words)
        rules = parse_equations(words) if is_equation else select(words, user_rules)
    except EquationError as error:
        raise BadInput(f"{error}\n{error.pointer}") from error
    if not rules:
        hint = " The set user holds the rules of --rule-file." * ("user" in words)
        raise BadInput(f'"{words}" selects no rule.{hint}')
    return rules


def _report(findings: Findings, named: bool) -> None:
    from onnxstep.wording.checking import number_rows

    say(f"{findings.rule.name}: {findings.summary}" if named else findings.summary)
    if found := findings.counterexample:
        rows = number_rows(found)
        width = max(len(label) for label, _ in rows)
        for label, words in rows:
            say(f"  {label:{width}}  {words}")


def _hand_over(
    found: Counterexample, folder: Path, rule_files: list[Path], is_kept: bool, open_it: bool
) -> None:
    from engine.reproduction import npz_bytes

    rule = found.attempt.rule
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot make {folder}: {error.strerror}.") from error
    model, inputs = folder / "counterexample.onnx", folder / "counterexample.npz"
    save_model(found.graph(), model)
    with atomic_file(inputs) as file:
        file.write(npz_bytes(found.arrays))
    if isinstance(rule, Equation):
        rule_files = [folder / "counterexample.txt"]
        with atomic_file(rule_files[0]) as file:
            file.write(f"{rule.equation}\n".encode())
    name = "user" if isinstance(rule, Equation) else rule.name
    if is_kept:
        words = ["onnxstep", "app", str(model), "--rules", name]
        words += ["--inputs", str(inputs)] * bool(found.arrays)
        words += [word for path in rule_files for word in ("--rule-file", str(path))]
        say(f"Saved. To step through it: {shlex.join(words)}")
    if open_it:
        with contextlib.suppress(SystemExit):
            app(
                model=model,
                rule_files=rule_files,
                rules=name,
                inputs=[inputs] if found.arrays else None,
            )
