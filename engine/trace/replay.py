"""From a trace back to a stepper. No verdict is taken on trust."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from engine.check import Verdict
from engine.diff import Comparison, Reopened, reopen
from engine.errors import BadInput
from engine.files import convert_opset
from engine.model import Graph
from engine.rewrite import Alone, Patch, Rule, Waived, inherit_names, waiving
from engine.stepping import Origin, Step, Stepper
from engine.trace.comparisons import read_comparison
from engine.trace.digests import identify, result_digest
from engine.trace.format import Damaged, ModelIdentity, RecordedStep, Trace
from engine.trace.inputs import read_inputs
from engine.trace.numbering import numbering, renumber
from engine.trace.origins import read_origin
from engine.trace.patches import read_patch
from engine.trace.record import values_made
from engine.trace.rulebook import Rulebook
from engine.trace.validate import patch_problems


@dataclass(frozen=True)
class Replayed:
    stepper: Stepper  # at the step that was asked for, or as near to it as the replay got
    arrived: bool
    same_bytes: bool | None  # None unless the stepper is at the trace's result
    problems: list[str]
    editor_rules: list[Rule]
    missing_rules: list[str]  # that were switched on, and are not at hand
    comparison: Comparison | None


def replay(
    graph: Graph,
    trace: Trace,
    built_in: Mapping[str, Rule],
    from_files: Sequence[Rule] = (),
    *,
    only_to: int | None = None,
    check: bool = True,
    on_step: Callable[[int, int], object] | None = None,
) -> Replayed:
    """Rebuild the history on `graph` as it was loaded; or `only_to` the step with that id.

    `on_step` is told how many steps are done, and of how many.
    """
    goal = trace.result_step if only_to is None else only_to
    path = _path_to(trace, goal)
    _check_model(trace.model, identify(graph, ""))
    rules = Rulebook(trace, built_in, from_files)
    for step in path:
        if not step.patch:
            rules.rule_of(step)
    if trace.opset is not None:
        graph = convert_opset(graph, trace.opset, as_it_is=trace.version < 3)
    try:
        renumber(graph, trace.numbering or numbering(graph))
    except Damaged as error:
        raise BadInput(f"The trace is damaged: {error}.") from error
    stepper = Stepper(graph, [], read_inputs(trace.inputs), check, trace.policy)
    stepper.set_rules(rules.switched_on(), trace.target)
    player = _Player(stepper, rules, trace)
    reopened = player.reopen_comparison()
    wanted = trace.history if only_to is None else path
    for done, step in enumerate(wanted, 1):
        player.take(step)
        if on_step:
            on_step(done, len(wanted))

    taken, comparison = player.taken, None
    if reopened and trace.comparison and (last := taken.get(trace.comparison.last_step)):
        comparison = read_comparison(trace.comparison, stepper, last, reopened)
    stepper.trials = [
        replace(each, base=taken[each.base].id, end=taken[each.end].id)
        for each in trace.trials
        if each.base in taken and each.end in taken
    ]
    stepper.agenda.left_out.update(trace.left_out)
    stepper.agenda.reset()
    stepper.goto(taken.get(trace.last_step, stepper.current))
    stepper.current.ahead = None
    stepper.goto(next((taken[s.id] for s in reversed(path) if s.id in taken), taken[0]))
    for ahead in stepper.timeline()[stepper.current.number + 1 :]:
        if ahead.parent and ahead.origin.place in stepper.agenda.left_out:
            ahead.parent.ahead = None
    at_result = goal in taken and goal == trace.result_step and trace.result
    same_bytes = result_digest(graph) == trace.result if at_result else None
    if same_bytes is False:
        player.problems.append(
            "The result is not the same bytes as when the trace was saved. A rule has changed "
            "since, or another onnxstep, onnxruntime or processor gives other bits."
        )
    arrived, problems, missing = goal in taken, player.problems, rules.missing()
    return Replayed(stepper, arrived, same_bytes, problems, rules.editor_rules, missing, comparison)


def _path_to(trace: Trace, id: int) -> list[RecordedStep]:
    by_id, path = {step.id: step for step in trace.history}, []
    if id and id not in by_id:
        raise BadInput(f"The trace has no step {id}: its last is {max(by_id, default=0)}.")
    while id:
        path.append(by_id[id])
        id = by_id[id].parent
    return path[::-1]


def _check_model(wanted: ModelIdentity, given: ModelIdentity) -> None:
    if given.fingerprint != wanted.fingerprint:
        this = "other weights, names or ops" if given.nodes == wanted.nodes else f"{given.nodes:,}"
        raise BadInput(
            f"The trace was made on a different model: {wanted.name}, with {wanted.nodes:,} "
            f"nodes. This one has {this}. Use the original, as it was before any step."
        )


class _Player:
    def __init__(self, stepper: Stepper, rules: Rulebook, trace: Trace) -> None:
        self.stepper, self.rules, self.trace = stepper, rules, trace
        self.taken: dict[int, Step] = {0: stepper.current}
        self.problems: list[str] = []
        self._alone: dict[int, Alone] = {}  # by the id of a comparison's step
        self._renamed_by: dict[Step, dict[str, str]] = {}
        self._names: dict[str, str] = {}  # as recorded -> as they are now, on the current branch

    def reopen_comparison(self) -> Reopened | None:
        """Its steps are checked each alone, which needs B. So they are first taken unchecked."""
        a, checker = self.stepper.original, self.stepper.checker
        if not (checker and self.trace.comparison):
            return None
        ahead = _Player(Stepper(a.fork(), [], check=False), self.rules, self.trace)
        path = _path_to(self.trace, self.trace.comparison.last_step)
        for step in path:
            ahead.take(step)
        if ahead.problems:
            return None
        patches = [step.patch for step in ahead.stepper.steps[1:]]
        reopened = reopen(patches, a, ahead.stepper.graph, checker.on(a))
        self._alone = {step.id: each for step, each in zip(path, reopened.alone, strict=True)}
        return reopened

    def take(self, recorded: RecordedStep) -> None:
        if recorded.parent not in self.taken:
            return
        self._go(self.taken[recorded.parent])
        try:
            patch, origin = self._stored(recorded) if recorded.patch else self._matched(recorded)
        except BadInput as error:
            self.problems.append(f"Step {recorded.id} and those after it are missing. {error}")
            return
        patch.alone = self._alone.get(recorded.id)
        step = self.taken[recorded.id] = self.stepper.apply_patch(patch, origin)
        made = values_made(step.patch)
        renamed = {} if made == recorded.makes else dict(zip(recorded.makes, made, strict=False))
        self._renamed_by[step] = renamed
        self._names.update(renamed)
        if recorded.left_out:
            self.stepper.leave_out(origin)
        if self.stepper.checker:
            self._compare_verdicts(recorded, step)

    def _go(self, step: Step) -> None:
        if step is not self.stepper.current:
            self.stepper.goto(step)
            self._names = {}
            for each in step.path()[1:]:
                self._names.update(self._renamed_by[each])

    def _stored(self, recorded: RecordedStep) -> tuple[Patch, Origin]:
        graph, rule = self.stepper.graph, self.rules.rule_named_by(recorded)
        try:
            assert recorded.patch and recorded.origin
            patch = read_patch(recorded.patch, graph, self.trace.tensors)
            compared = self.trace.comparison
            is_foreign = compared is not None and recorded.id <= compared.last_step
            if problem := next(patch_problems(patch, graph, is_foreign), None):
                raise Damaged(problem)
            nodes = ChainMap(graph.nodes, {node.id: node for node in patch.added})
            return patch, read_origin(recorded.origin, recorded.rule, nodes, rule)
        except Exception as error:  # numbers that name nothing, or bytes that are no proto
            cause = error if isinstance(error, Damaged) else "it does not fit the model"
            raise BadInput(f"Its patch is damaged: {cause}.") from error

    def _matched(self, recorded: RecordedStep) -> tuple[Patch, Origin]:
        graph, rule = self.stepper.graph, self.rules.rule_of(recorded)
        if recorded.at:
            node = graph.producer(self._names.get(recorded.at, recorded.at))
        else:
            node = next((each for each in graph.walk() if not any(each.outputs)), None)
        if node is None or not rule.starts_at(node):
            raise BadInput(f'{rule.name} finds no node of its pattern that makes "{recorded.at}".')
        with waiving(Waived.PREFERENCES):
            attempt = rule.attempt(graph, node)
        if attempt.patch is None:
            raise BadInput(f"It no longer matches: {attempt}.")
        if self.trace.version > 1:  # until then, new nodes kept their made-up names
            inherit_names(attempt.patch, node)
        return attempt.patch, Origin.of(attempt)

    def _compare_verdicts(self, recorded: RecordedStep, step: Step) -> None:
        was_at_fault = recorded.blamed or recorded.verdict is Verdict.DIFFERS
        if was_at_fault and not step.fault:  # until version 3, blame replaced the verdict
            self.stepper.check_outputs(step.parent)
            self.stepper.check_outputs(step)
        if was_at_fault != bool(step.fault):
            was = "blamed for the outputs" if recorded.blamed else recorded.verdict
            self.problems.append(
                f"The verdict of step {recorded.id}, {step.origin}, "
                f"was {was} and is now {step.verdict}."
            )
