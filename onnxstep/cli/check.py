"""`onnxstep check`"""

from __future__ import annotations

import contextlib
import json
import re
import shlex
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from functools import partial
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
    from engine.counterexample import Counterexample
    from engine.proof import Proof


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
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Prove a rule, or find a small graph on which it is wrong.

    Exit 1 if there is one, or if the rule never fired.
    """
    from onnxstep.wording.checking import proof_json

    POOL.warm_up()
    # With --json all else goes to stderr, also what a user's rule prints.
    others = partial(contextlib.redirect_stdout, sys.stderr if as_json else sys.stdout)
    with others():
        rules = _chosen(rule, load_rule_files(rule_files or []))
        if save and not (save.is_dir() or (save.parent.is_dir() and not save.exists())):
            raise BadInput(f"Cannot write into {save}: it is a file, or its parent does not exist.")
        for sentence in rule_warnings(rules):
            warn(f"warning: {sentence}")
        results = _check_each(rules, instances, is_quiet=as_json)
    if as_json:
        rows = [proof_json(each) for each in results]
        say(json.dumps(rows if len(rows) > 1 else rows[0], indent=2))
    refuted = [each.counterexample for each in results if each.counterexample]
    if refuted and (save or open_it):
        with others(), tempfile.TemporaryDirectory() as temporary:
            _hand_over(refuted[0], save or Path(temporary), rule_files or [], bool(save), open_it)
    elif refuted and not as_json:
        say("Add --open to see it in the stepper, or --save DIR to keep it.")
    if not all(each.passed for each in results):
        raise typer.Exit(1)


def _check_each(rules: Sequence[Rule], instances: int | None, is_quiet: bool) -> list[Proof]:
    from engine.proof import ProofStatus
    from onnxstep.catalogue.searching import check_rule

    results = []
    for each in rules:
        results.append(proof := check_rule(each, instances))
        if not is_quiet:
            _report(proof, named=len(rules) > 1 or not isinstance(each, Equation))
    if len(rules) > 1 and not is_quiet:
        passed = sum(each.passed for each in results)
        refuted = sum(each.counterexample is not None for each in results)
        counts = f"{refuted} refuted, {len(rules) - refuted - passed} not checked"
        statuses = Counter(each.status for each in results)
        say("\n" + ", ".join(f"{statuses[each]} {each.words}" for each in ProofStatus) + ".")
        say(f"{len(rules)} rules: {passed} with no counterexample found, {counts}.")
    return results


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


def _report(proof: Proof, named: bool) -> None:
    from onnxstep.wording.checking import number_rows

    say(f"{proof.rule.name}: {proof.searched}" if named else proof.searched)
    if found := proof.counterexample:
        rows = number_rows(found)
        width = max(len(label) for label, _ in rows)
        for label, words in rows:
            say(f"  {label:{width}}  {words}")
    if found or proof.passed:
        say("  " * named + proof.statement)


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
