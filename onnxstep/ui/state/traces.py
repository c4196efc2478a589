"""From an open model to a trace, and back. Saved traces and kept work both go this way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from engine import Rule
from engine.stepping import Breakpoints
from engine.trace import Choice, ModelIdentity, Replayed, Settings, Trace, identify, replay
from onnxstep.ui.state.choice import RuleChoice
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.options import options
from onnxstep.ui.state.source import Source
from rules.catalogue import RULES

_MOST_NAMED = 3


def start_of(model: OpenModel) -> tuple[ModelIdentity, int | None]:
    """The model as it was loaded, and any conversion that is not among the steps."""
    source, original = model.source, model.stepper.original
    opset = source.opset if original.converted_from else None

    def identity() -> ModelIdentity:
        return identify(original if opset is None else source.load(), source.name)

    return model.keep("identity", identity), opset


def settings_of(model: OpenModel) -> Settings:
    choice = model.choice
    draft = None if model.draft == choice.equations else model.draft
    chosen = Choice(choice.names, choice.off)
    return Settings(chosen, choice.equations, draft, model.breakpoints, model.comparison)


def reopened(
    trace: Trace, source: Source, given: Sequence[Rule], on_step: Callable[[int, int], object]
) -> tuple[OpenModel, Replayed]:
    """Every step is taken and checked again. Raises BadInput."""
    from_files = options().rule_files.rules
    replayed = replay(source.load(), trace, RULES, [*given, *from_files], on_step=on_step)
    choice = RuleChoice(from_files=from_files, target=trace.target)
    choice = choice.with_equations(trace.editor, replayed.editor_rules)
    choice = choice.selecting(replayed.stepper.rules)
    if trace.choice:
        choice = replace(choice, names=trace.choice.names, off=trace.choice.off)
    model = OpenModel(replayed.stepper, source, choice.with_files(from_files))
    stops = trace.breakpoints
    model.breakpoints = Breakpoints(*map(tuple, (stops.rules, stops.nodes, stops.verdicts)))
    model.draft, model.comparison = trace.draft, replayed.comparison
    return model, replayed


def problems_of(trace: Trace, replayed: Replayed) -> list[str]:
    problems = replayed.problems[-_MOST_NAMED:]
    if missing := replayed.missing_rules:
        files = {step.rule_file for step in trace.history if step.rule in missing} - {""}
        more = f" and {len(missing) - _MOST_NAMED} more" * (len(missing) > _MOST_NAMED)
        problems.append(
            f"These rules were switched on, and are not loaded: {', '.join(missing[:_MOST_NAMED])}"
            f"{more}. Give {', '.join(sorted(files)) or 'their file'} with --rule-file."
        )
    return problems
