"""The steps of this branch, and the places where others leave it."""

from collections.abc import Iterator

import streamlit as st

from engine.overview import groups, where
from engine.stepping import Step, Trial
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.overview import placement_of
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.picker import Row, picker
from onnxstep.wording.timing import trial_result

TITLE = "History"
ORDER = 20
OPEN = True

_LONG = 30  # steps; from here on, they are listed in groups
_AROUND_IN_GROUP = 3
_AROUND = 20  # steps on either side of the current one; forks and faults are always listed


def render(model: OpenModel) -> None:
    stepper = model.stepper

    def jump(id: str) -> None:
        owner, _, step = id.partition(" ")
        if owner == model.id:
            model.goto(stepper.steps[int(step)])

    timeline = stepper.timeline()
    is_grouped = len(timeline) > _LONG and not st.toggle("In order", key="history_in_order")
    rows = _grouped_rows(model, timeline) if is_grouped else _rows(timeline, stepper.current)
    listed = [*(_trial_row(each, stepper.current) for each in stepper.trials), *rows]
    picker("history", [row._replace(id=f"{model.id} {row.id}") for row in listed], jump)


def _grouped_rows(model: OpenModel, timeline: list[Step]) -> Iterator[Row]:
    """The current step's group is unfolded around it."""
    current, homes = model.stepper.current, placement_of(model).of_step
    yield _step_row(timeline[0], current.parent is None)
    for group in model.latest(
        "groups",
        (timeline[-1], model.stepper.checker, model.revision),
        lambda: groups(timeline[1:]),
    ):
        steps, lead = group.steps, f"{len(group.steps):,}× {text.VERDICT_SIGNS[group.verdict]}"
        place = where(homes[step] for step in steps)
        note = group.kind.change + (place and f", in {place}")
        yield Row(str(steps[0].id), group.kind.name, "", lead, group.verdict, note=note)
        if current in steps:
            index = steps.index(current)
            for step in steps[max(0, index - _AROUND_IN_GROUP) : index + _AROUND_IN_GROUP + 1]:
                title, lead = step.origin.node.label, f"{step.number:,}"
                yield Row(str(step.id), "", title, lead, "member", current=step is current)
    for step in timeline:
        yield from (_branch_row(child) for child in step.children if child is not step.ahead)


def _rows(timeline: list[Step], current: Step) -> Iterator[Row]:
    skipped: list[Step] = []
    for step in timeline:
        near = abs(step.number - current.number) <= _AROUND
        forks = len(step.children) > (step.ahead is not None)
        if not (near or forks or step.fault or None in (step.parent, step.ahead)):
            skipped.append(step)
            continue
        if skipped:
            nearest = skipped[0] if step.number > current.number else skipped[-1]
            yield Row(str(nearest.id), f"… {text.count(len(skipped), 'step')}", kind="gap")
            skipped = []
        yield _step_row(step, step is current)
        yield from (_branch_row(child) for child in step.children if child is not step.ahead)


def _step_row(step: Step, current: bool) -> Row:
    if step.parent is None:
        return Row("0", "the original model", lead="0", current=current)
    lead = f"{step.number} {text.VERDICT_SIGNS[step.verdict]}"
    title, place = step.origin.name, step.origin.node.label
    hint = f"{title} at {place}: {step.verdict}"
    return Row(str(step.id), title, place, lead, step.verdict, hint, current)


def _trial_row(trial: Trial, current: Step) -> Row:
    title, note = f"{'kept' if trial.is_kept else 'tried'}: {trial.choice}", trial_result(trial)
    return Row(str(trial.end), title, "", "↳", "branch", title, trial.end == current.id, note=note)


def _branch_row(first: Step) -> Row:
    last = first
    while last.ahead:
        last = last.ahead
    length = text.count(last.number - first.number + 1, "step")
    hint = f"Another branch: {first.origin}, {length} to {last.node_count:,} nodes"
    return Row(str(first.id), f"branch: {first.origin.name}", length, "↳", "branch", hint)
