"""The stepper page's address: `?sample=resnet_block&step=3`, and whatever else led there.

`model` names an entry in this browser's list. In any other browser it names nothing.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import quote, unquote, urlencode

from engine import BadInput
from engine.check import free_dims
from engine.equation import parse_equations
from engine.stepping import Step, Target, pin_dim
from engine.trace import equation_of
from onnxstep.catalogue.examples import near_miss
from onnxstep.ui.state import source as sources
from onnxstep.ui.state.choice import RuleChoice
from onnxstep.ui.state.kept_model import KeptModel
from onnxstep.ui.state.notice import Notice
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.options import options
from onnxstep.ui.state.source import Source, steps_towards
from onnxstep.ui.state.tab import FIRST_SAMPLE, Tab
from rules.catalogue import RULES

_MOST_PICKS = 50
_MOST_EQUATION_CHARS = 2_000
_NOT_HERE = (
    "This link is to a model that is not open in this browser. A link cannot carry an upload or "
    "a trace, so open the file again."
)
_ANOTHER_STEP = (
    "This link cannot show the step that it was made at: the steps that led there cannot all be "
    "taken again. Ask for a trace, which holds them."
)

Address = Mapping[str, str]


def address_of(tab: Tab, model: OpenModel) -> str:
    """The query for the current step. Call this in the model's turn."""
    words = _words(model, model.stepper.current)
    others = (each for each in tab.workspace.models if each is not model)
    has_namesake = any(each.source == model.source for each in others)
    has_namesake |= any(each.entry.link == model.source.link for each in tab.workspace.asleep)
    if has_namesake or not model.source.link:
        words["model"] = model.id
    return urlencode(words)


def follow(tab: Tab, address: Address) -> None:
    """Show what `address` names: the model in the list that has it, or else a new one."""
    if not address:
        return
    number = _number(address, "step") or 0
    if model := _in_the_list(tab, address, number):
        tab.show(model)
        if number != model.stepper.current.number and not model.running:
            model.go_to_number(min(number, model.stepper.timeline()[-1].number))
        explain_near_miss(tab)
        return
    try:
        if kept := _on_disk(tab, address):
            tab.wake(kept, address)
            return
        _open(tab, address, number)
        explain_near_miss(tab)
    except BadInput as error:
        tab.tell(Notice("error", str(error)))


def explain_near_miss(tab: Tab) -> None:
    """If the model on screen is a rule's near miss, ask why the rule does not fire."""
    model = tab.model
    if (name := dict(model.source.link).get("near_miss")) and not model.stepper.current.parent:
        model.selected_node = near_miss(name).attempt(RULES[name], model.stepper.original).node.id
        tab.show_panel("Why not?")


def _is_linked(source: Source) -> bool:
    """The model from the command line needs no words: every browser starts on it."""
    return bool(
        source.link or (source.path and source.path == options().model and not source.remark)
    )


def _usual_rules(address: Address) -> list[str]:
    return _list(address, "near_miss") or list(options().rules)


def _words(model: OpenModel, step: Step) -> dict[str, str]:
    if not _is_linked(model.source):
        return {"step": str(step.number), "upload": "1"}
    choice, path = model.choice, step.path()[1:]
    picked = [s for s in path if s.patch.pins or (s.origin.rule and s not in model.in_order)]
    own_choice = sorted(choice.names) != sorted(_usual_rules(dict(model.source.link)))
    words = {
        **dict(model.source.link),
        "step": step.number,
        "opset": model.source.opset,
        "rules": " ".join(choice.names) or "none" if own_choice else None,
        "off": " ".join(choice.off),
        "picks": " ".join(map(_pick, picked[:_MOST_PICKS])),
        "forbid": " ".join(sorted(choice.target.forbidden)),
        "approximate": " ".join(sorted(choice.target.approximate)),
        "equations": choice.equations if len(choice.equations) <= _MOST_EQUATION_CHARS else None,
    }
    is_plain = not (picked or choice.user_rules or model.stepper.agenda.left_out)
    is_plain &= all(each.origin.rule for each in path) or bool(model.source.opset)
    words["path"] = None if is_plain or not path else _fingerprint(step)
    return {name: str(value) for name, value in words.items() if value not in (None, "")}


def _pick(step: Step) -> str:
    """A match goes by its node and rule; a pinned dim by its place among the dims, and its size."""
    if step.patch.pins:
        name, size = [*step.patch.pins[1].items()][-1]
        return f"{step.number}.{free_dims(step.original).index(name)}.{size}"
    return f"{step.number}.{step.origin.node.id}.{quote(step.origin.name)}"


def _fingerprint(step: Step) -> str:
    """Of the steps that lead to `step`. It tells whether a link has arrived where it was made."""
    origins = (each.origin for each in step.path()[1:])
    steps = [(o.name, o.node.outputs, o.rule and equation_of(o.rule) and o.digest) for o in origins]
    return hashlib.sha256(repr(steps).encode()).hexdigest()[:8]


def _in_the_list(tab: Tab, address: Address, number: int) -> OpenModel | None:
    models, wanted = tab.workspace.recent, {"step": "0", **address}
    if named := next((each for each in models if each.id == address.get("model")), None):
        return named
    wanted.pop("model", None)
    for model in models if "upload" not in address else ():
        with model.turn() as stepper:
            if any(_words(model, step) == wanted for step in stepper.timeline()[number:][:1]):
                return model
    return None


def _on_disk(tab: Tab, address: Address) -> KeptModel | None:
    """The kept model that `address` names, or else the last one of the same sample or example."""
    asleep = tab.workspace.asleep
    if "model" in address:
        return next((each for each in asleep if each.id == address["model"]), None)
    linked = (each for each in asleep if each.entry.link)
    return next((each for each in linked if set(each.entry.link) <= address.items()), None)


def _open(tab: Tab, address: Address, number: int) -> None:
    """Raises BadInput, and stays at the last place that it reached."""
    if "upload" in address:
        raise BadInput(_NOT_HERE)
    source, given = sources.from_link(address), options()
    inputs = given.inputs if source is None and given.model else None
    source = source or (
        sources.from_path(given.model) if given.model else sources.from_sample(FIRST_SAMPLE)
    )
    names = [name for name in _list(address, "rules") if name != "none"]
    names = names if "rules" in address else _usual_rules(address)
    target = Target(*(frozenset(_list(address, name)) for name in ("forbid", "approximate")))
    choice = RuleChoice(from_files=given.rule_files.rules, target=target)
    if equations := address.get("equations"):
        choice = choice.with_equations(equations, parse_equations(equations))
    choice = choice.with_names(names, _list(address, "off"))
    _ = choice.rules  # an unknown name is refused before anything is opened
    model = tab.load(replace(source, opset=_number(address, "opset")), inputs, choice)
    model.is_example = bool(source.link) and "sample" not in address
    if source.against:
        with model.turn() as stepper:
            steps_towards(stepper, source.against, choice.rules)
            stepper.goto(stepper.steps[0])
    last = min(number, model.stepper.step_limit)
    for pick in _list(address, "picks")[:_MOST_PICKS]:
        _take(model, pick, last)
    model.go_to_number(last)
    here = model.stepper.current
    if here.number != number or address.get("path", _fingerprint(here)) != _fingerprint(here):
        model.tell(Notice("warning", _ANOTHER_STEP))


def _take(model: OpenModel, pick: str, last: int) -> None:
    try:
        number, node_id, name = pick.split(".", 2)
        model.go_to_number(min(int(number), last) - 1)
        if name.isdecimal():
            with model.turn() as stepper:
                pin_dim(stepper, free_dims(stepper.original)[int(node_id)], int(name))
            return
        rule, node = model.choice.known[unquote(name)], model.stepper.graph.nodes[int(node_id)]
    except (ValueError, LookupError):
        raise BadInput(f'{_ANOTHER_STEP} The step "{pick}" does not fit.') from None
    with model.turn() as stepper:
        model.apply(rule.attempt(stepper.graph, node))


def _list(address: Address, name: str) -> list[str]:
    return address.get(name, "").replace(",", " ").split()


def _number(address: Address, name: str) -> int | None:
    value = address.get(name, "")
    return int(value) if value.isdecimal() and len(value) < 10 else None
