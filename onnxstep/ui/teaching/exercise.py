"""Find the bug: an unsound rule, the model that breaks it, and the judging of a repair."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from pathlib import Path

from engine import BadInput, Rule, Stepper, Verdict, load
from engine.counterexample import Hints, search
from engine.equation import parse_equations
from engine.proof import Proof, prove
from engine.stepping import Step
from onnxstep.catalogue.examples import attempts, example
from onnxstep.ui.teaching.domains import domain_of
from onnxstep.ui.teaching.lesson import Action, Choice, Lesson, Part, Repair, Verb
from onnxstep.ui.teaching.lesson_file import lesson_name
from rules.catalogue import RULES

_FOLDER = Path(__file__).with_name("exercises")


def exercise_files() -> dict[str, Path]:
    """By the name of the unsound rule. The model that breaks it has the same stem."""
    return {lesson_name(path): path for path in sorted(_FOLDER.glob("*.toml"))}


def read_exercise(path: Path) -> Lesson:
    """Every exercise is a lesson with the same plot."""
    told = tomllib.loads(path.read_text("utf-8"))
    rule, sound = RULES[lesson_name(path)], told["sound"]
    friendly, case = example(rule.name).path, path.with_suffix(".onnxtxt")
    repair = Repair(**told["repair"], rule=rule.name, case=case) if "repair" in told else None
    code = f"```\n{told.get('sketch') or told['repair']['equation']}\n```"
    apply = (Action(Verb.APPLY, rule.name),)
    passes = Part(
        "It passes its test",
        friendly,
        f"{rule.reason}\n\n{code}\n\n{told['friendly']}\n"
        "The check agrees with it on this model. Can you think of one on which it would not?",
        apply,
    )
    breaks = Part(
        "The case that breaks it",
        case,
        f"{told['case']}\n{code}\n\n**The rule fires, and the results differ. "
        "Which guard is missing?**",
        apply,
        tuple(Choice(**each) for each in told["choices"]),
        (Action(Verb.RESTART), Action(Verb.EXPLAIN, sound, told["node"])),
        f"{told['explanation']}\nThe sound rule, `{sound}`, has this guard. "
        "Beside this text, it says why it refuses.",
    )
    parts = [passes, breaks]
    if repair:
        task = (
            "Add the missing guard: a condition after `if`. A search then builds hundreds of small "
            "models, and tries to break your rule. If it cannot, a solver tries to prove it."
        )
        parts.append(Part("Repair it", friendly, task, repair=repair))
    return Lesson(rule.name, told["title"], f"{rule.name}, {sound}", tuple(parts))


@dataclass(frozen=True)
class Judgement:
    objection: str = ""  # why it never came to a search
    findings: Proof | None = None

    @property
    def passed(self) -> bool:
        return self.findings is not None and self.findings.passed


def judge_repair(repair: Repair, equation: str) -> Judgement:
    """A repair must still do the rule's work on the friendly model.

    It must then be right on every model of the rule's domain, and survive search and solver.
    """
    rules = parse_equations(equation)
    if len(rules) != 1:
        raise BadInput(f"Write one equation, not {len(rules)}.")
    rule, friendly = rules[0], example(repair.rule)
    wanted, step = (_first_step(each, friendly.path) for each in (RULES[repair.rule], rule))
    assert wanted
    if step is None:
        misses = (each.failure for each in attempts(rule, friendly.load()))
        why = next((f": {miss.text}" for miss in misses if miss), "")
        return Judgement(f"Your rule no longer fires on the first model{why}.")
    if step.verdict is Verdict.DIFFERS:
        return Judgement(f"Your rule is now wrong on the first model: {step.outcome.reason}.")
    if step.node_count > wanted.node_count:
        return Judgement("Your rule fires on the first model, but saves less than it did.")
    seeds = [load(repair.case), friendly.load()]
    known = seeds[1].fact(seeds[1].main.inputs[0]).shape or ()
    shape = tuple(size if isinstance(size, int) else 2 for size in known)
    domain = domain_of(repair.rule, Hints.of(equation), shape)
    return Judgement(findings=prove(search(rule, seeds=seeds, domain=domain)))


def _first_step(rule: Rule, model: Path) -> Step | None:
    stepper = Stepper(load(model), [rule])
    match = stepper.next_match()
    return stepper.apply(match) if match else None
