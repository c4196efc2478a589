"""The stepper page's address: `?sample=resnet_block&step=3`, and whatever else led there."""

from __future__ import annotations

from dataclasses import replace

from streamlit.runtime.scriptrunner import get_script_run_ctx

from engine import BadInput
from engine.equation import parse_equations
from engine.stepping import step_limit
from ui import address
from ui.options import options
from ui.state import source
from ui.state.running import Notice
from ui.state.session import Session

FIRST_SAMPLE = "resnet_block"
_MOST_PICKS = 50
_MOST_EQUATION_CHARS = 2_000


def write(session: Session) -> None:
    """An upload is only noted. A path from the command line needs no address."""
    origin, current = session.source, session.stepper.current
    if origin.sample is None and (origin.path is None or origin.path != options().model):
        address.write(upload=1 if origin.uploads else None)
        return
    steps = current.path() if session.picked else []
    picks = [
        f"{step.number}.{step.attempt.node.id}.{step.attempt.rule.name}"
        for step in steps
        if step in session.picked and step.attempt
    ]
    own_choice = sorted(session.rule_names) != sorted(options().rules)
    address.write(
        sample=origin.sample,
        step=current.number,
        opset=origin.opset,
        rules=" ".join(session.rule_names) or "none" if own_choice else None,
        off=" ".join(session.rules_off),
        picks=" ".join(picks[:_MOST_PICKS]),
        equations=session.equations if len(session.equations) <= _MOST_EQUATION_CHARS else None,
    )


def open_first(session: Session, sample: str | None = None, opset: int | None = None) -> None:
    """Open `sample`, or else what the command line names, or else the first sample."""
    given = options()
    if given.model and not sample:
        origin, inputs = source.from_path(given.model), given.inputs
    else:
        origin, inputs = source.from_sample(sample or FIRST_SAMPLE), None
    origin = replace(origin, opset=opset)
    session.open(origin.load(inputs), origin, inputs=inputs)
    session.set_rules(given.rules)


def follow(session: Session) -> None:
    """Open what the address names. Raises BadInput, and stays at the last place that it reached."""
    open_first(session, address.read("sample"), address.read_number("opset"))
    if equations := address.read("equations"):
        session.set_equations(equations, parse_equations(equations))
    if names := _words("rules"):
        session.set_rules([name for name in names if name != "none"])
    if off := _words("off"):
        session.set_rules(off=off)
    last = min(address.read_number("step") or 0, step_limit(session.stepper))
    for pick in _words("picks")[:_MOST_PICKS]:
        _take(session, pick, last)
    session.go_to_number(last)
    if address.read("upload"):
        session.notice = Notice("info", "An upload does not outlast its page. Upload it again.")


def follow_browser_history(session: Session) -> None:
    """The browser's own Back and Forward move along the steps. They never close a model."""
    context, number = get_script_run_ctx(), address.read_number("step")
    same_model = address.read("sample") == session.source.sample
    if context and context.is_history_navigation and same_model and number is not None:
        session.go_to_number(min(number, session.stepper.timeline()[-1].number))


def _words(name: str) -> list[str]:
    return (address.read(name) or "").replace(",", " ").split()


def _take(session: Session, pick: str, last: int) -> None:
    try:
        number, node_id, name = pick.split(".", 2)
        session.go_to_number(min(int(number), last) - 1)
        rule, node = session.known_rules[name], session.stepper.graph.nodes[int(node_id)]
    except (ValueError, KeyError):
        raise BadInput(f'The link has a step, "{pick}", that does not fit this model.') from None
    session.apply(rule.attempt(session.stepper.graph, node))
