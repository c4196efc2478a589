"""The graph as it is now, with its open matches: folded into modules, or a window of it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import partial

import streamlit as st

from engine.draw import FoldedGraph, Picture, Role, shown_at, window_picture
from engine.explain import search_nodes, search_removed
from engine.model import Node
from engine.overview import Path, prefixes
from engine.rewrite import Attempt
from engine.stepping import Step
from onnxstep.ui.state.open_matches import open_attempts
from onnxstep.ui.state.open_model import OpenModel
from onnxstep.ui.state.overview import modules_of, placement_of
from onnxstep.ui.state.shown import shown_step
from onnxstep.ui.state.tab import this_tab
from onnxstep.ui.views.costs import latency
from onnxstep.ui.widgets import text
from onnxstep.ui.widgets.changes import when_changed
from onnxstep.ui.widgets.graph_view import show_picture
from onnxstep.ui.widgets.picker import Row, picker

TITLE = "Whole graph"
ORDER = 50

_SIZES = (40, 120, 400)
_MOST_LISTED = 50
_WRAPPER_SHARE = 0.6
_MODULES = 0  # in place of a window's size
_HEIGHT = "max(300px, var(--panel-height) - 4px)"


@dataclass
class _View:
    size: int
    unfolded: set[Path] = field(default_factory=set)
    search: str = ""
    centre: int | None = None
    focus: int | None = None  # the module that was folded or unfolded last
    selected: int | None = None
    step: Hashable = None
    by_time: bool = False


def render(model: OpenModel) -> None:
    view = _view_of(model)
    controls, drawing = st.columns([1, 2.6])
    attempts = open_attempts(model)
    matches = [each for each in attempts or () if each.fired]
    _follow(model, view)
    with controls, st.container(key="graph_controls"):
        if model.stepper.original.node_count > _SIZES[0] or view.size == _MODULES:
            st.session_state[key := f"window_size {model.id}"] = view.size
            st.radio(
                "Modules, or a window of so many nodes",
                (_MODULES, *_SIZES),
                format_func=lambda size: str(size or "Modules"),
                key=key,
                horizontal=True,
                on_change=when_changed(key, view.size, partial(setattr, view, "size")),
            )
        _time_switch(model, view)
        if attempts is None:
            text.pending("Looking for matches…")
        _selection(model, view, matches)
        _finder(model, view, matches)
    with drawing:
        (_show_window if view.size else _show_modules)(model, view, matches)


def _time_switch(model: OpenModel, view: _View) -> None:
    """Switching it on measures the model, unless that has been done."""
    stepper, measurements = model.stepper, model.measurements

    def switch(on: bool) -> None:
        view.by_time = on
        with model.turn():
            if on and not measurements.profile_at(stepper.current):
                measurements.start(stepper.steps[0], stepper.current)

    st.session_state[key := f"by_time {model.id}"] = view.by_time
    st.toggle("Shade by time", key=key, on_change=when_changed(key, view.by_time, switch))
    if view.by_time:
        latency.awaited(model, stepper.steps[0], stepper.current)


def _times(model: OpenModel, view: _View) -> Mapping[int, float] | None:
    profile = model.measurements.profile_at(model.stepper.current) if view.by_time else None
    return profile.of_node if profile else None


def open_module(model: OpenModel, path: Path) -> None:
    view, paths = _view_of(model), list(modules_of(model).sizes)
    _follow(model, view)
    view.size, view.focus = _MODULES, -1 - paths.index(path)
    view.unfolded.update(prefixes(path))


def open_at(model: OpenModel, node: Node) -> None:
    """A window around it, since a folded module would hide it."""
    view = _view_of(model)
    model.selected_node, view.selected, view.size = node.id, None, view.size or _SIZES[0]


def _view_of(model: OpenModel) -> _View:
    return model.keep("whole graph", partial(_first_view, model))


def _changers(model: OpenModel) -> dict[int, Step]:
    """By node: the last step that made it, or that only took nodes away before it."""
    found: dict[int, Step] = {}
    for step in model.stepper.current.path()[1:]:
        made = [node for node in step.patch.added if not node.tensor]
        found.update((node.id, step) for node in made or (new for _, new in step.patch.rewired))
    return found


def _marks(model: OpenModel) -> dict[int, str]:
    return {id: f"step {step.number:,}" for id, step in _changers(model).items()}


def _first_view(model: OpenModel) -> _View:
    """A module that is nearly the whole model, as wrappers are, starts unfolded."""
    if (count := model.stepper.original.node_count) <= _SIZES[0]:
        return _View(_SIZES[-1])
    sizes = modules_of(model).sizes
    return _View(_MODULES, {path for path, size in sizes.items() if size > _WRAPPER_SHARE * count})


def _show_modules(model: OpenModel, view: _View, matches: list[Attempt]) -> None:
    graph, step, modules = model.stepper.graph, model.stepper.current, modules_of(model)
    times = _times(model, view)
    shade = "the more has changed" if times is None else "the more time it takes"

    def draw() -> tuple[FoldedGraph, Picture]:
        roles = {shown_at(graph, match.node).id: Role.OPEN for match in matches}
        placement = modules.along(step)
        folded = FoldedGraph(graph, modules, placement, view.unfolded, roles, _marks(model), times)
        return folded, folded.picture()

    key = (step, frozenset(view.unfolded), tuple(match.place for match in matches), _key(times))
    folded, picture = model.latest("whole graph: modules", key, draw)

    def clicked(id: int) -> None:
        if id >= 0:
            _click(model, view, matches, id)
        elif -id <= len(folded.paths):
            view.unfolded ^= {folded.paths[-1 - id]}
            view.focus = id

    here = folded.box_of(graph.nodes[view.centre]) if view.centre in graph.nodes else None
    show_picture(
        picture,
        "whole_graph",
        height=_HEIGHT,
        captions=[f"{text.count(graph.node_count, 'node')}. The deeper the blue, {shade}."],
        selected=model.selected_node if model.selected_node == view.centre else here,
        centre=view.focus or here,
        on_click=clicked,
        reveal=True,
    )


def _show_window(model: OpenModel, view: _View, matches: list[Attempt]) -> None:
    graph, step = model.stepper.graph, model.stepper.current
    centre = None if view.centre is None else graph.nodes[view.centre]
    times = _times(model, view)
    picture = model.latest(
        "whole graph: window",
        (step, centre, view.size, tuple(match.place for match in matches), _key(times)),
        lambda: window_picture(graph, centre, matches, view.size, _marks(model), times=times),
    )
    count = text.count(graph.node_count, "node")
    show_picture(
        picture,
        "whole_graph",
        height=_HEIGHT,
        captions=[f"All {count}" if graph.node_count <= view.size else f"{view.size} of {count}"],
        selected=model.selected_node,
        centre=view.centre,
        on_click=partial(_click, model, view, matches),
        reveal=True,
    )


def _key(times: Mapping[int, float] | None) -> Hashable:
    return None if times is None else tuple(times.values())


def _follow(model: OpenModel, view: _View) -> None:
    """The window moves to each new step, and to a node that was selected somewhere else."""
    stepper, graph = model.stepper, model.stepper.graph
    if view.step is not stepper.current or view.centre not in graph.nodes:
        step, near = shown_step(model), []
        if step:
            producers = (
                graph.producer(name) for node in step.patch.matched for name in node.inputs
            )
            near = [*step.patch.new_nodes, step.origin.node, *filter(None, producers)]
        present = (graph.nodes[node.id] for node in near if node.id in graph.nodes)
        view.focus = None
        view.centre = next((shown_at(graph, node).id for node in present), None)
    if view.selected != model.selected_node and model.selected_node in graph.nodes:
        view.centre = shown_at(graph, graph.nodes[model.selected_node]).id
    view.step, view.selected = stepper.current, model.selected_node


def _click(model: OpenModel, view: _View, matches: list[Attempt], id: int) -> None:
    """A changed node leads to its step, unless a rule can be applied there."""
    _select(model, view, id)
    with model.turn() as stepper:
        is_open = any(shown_at(stepper.graph, match.node).id == id for match in matches)
        if not is_open and (step := _changers(model).get(id)):
            _go_to(model, view, f"step {step.id}")


def _select(model: OpenModel, view: _View, id: int) -> None:
    """A click leaves the window where it is."""
    model.selected_node = view.selected = id


def _go_to(model: OpenModel, view: _View, id: int | str) -> None:
    """To a node, unfolding the modules around it, or to the step that removed one."""
    kind, _, number = str(id).rpartition(" ")
    with model.turn() as stepper:
        if kind == "step" and int(number) < len(stepper.steps):
            model.goto(stepper.steps[int(number)])
            this_tab().show_panel("Why it fired")
        elif node := stepper.graph.nodes.get(int(number)):
            view.centre, view.focus = shown_at(stepper.graph, node).id, None
            view.unfolded.update(prefixes(placement_of(model).of_node.get(view.centre, ())))
            _select(model, view, view.centre)


def _selection(model: OpenModel, view: _View, matches: list[Attempt]) -> None:
    graph = model.stepper.graph
    if model.selected_node not in graph.nodes:
        click = "marked ▶ to apply a rule there" if matches else "to select it"
        folding = "" if view.size else "Click a module to unfold it, and its name to fold it. "
        click += ", or a blue one to see its step" * bool(model.stepper.current.parent)
        text.caption(f"{folding}Click a node {click}. Drag to pan, scroll to zoom.")
        return
    node = graph.nodes[model.selected_node]
    text.say(text.tag("b", node.kind), " ", text.code(node.label))
    here = [match for match in matches if shown_at(graph, match.node).id == node.id]
    for index, match in enumerate(here[:_MOST_LISTED]):
        label = f"Apply {text.label(match.rule.name)}"
        st.button(
            label,
            f"apply_here_{index}",
            on_click=partial(model.apply, match),
            icon="▶️",
        )
    if not here:
        text.caption("No open match ends here. “Why not?” tells why.")
    if 0 < view.size < graph.node_count and node.id != view.centre:
        st.button("Move the window here", on_click=partial(_go_to, model, view, node.id))


def _finder(model: OpenModel, view: _View, matches: list[Attempt]) -> None:
    if view.search.strip():
        rows = [_row(node, node.op_type) for node in search_nodes(model.stepper.graph, view.search)]
        gone = search_removed(model.stepper.current, view.search)
        counted = f"{text.count(len(rows), 'node')} found" + f", and {len(gone):,} gone" * bool(
            gone
        )
        # The list is cut short, and those that are gone should not all fall off its end.
        rows[_MOST_LISTED // 2 : _MOST_LISTED // 2] = [
            Row(f"step {step.id}", node.op_type, node.label, note=f"removed by {step!r}")
            for node, step in gone[: _MOST_LISTED // 2]
        ]
    else:
        rows = [_row(match.node, match.rule.name) for match in matches]
        counted = text.count(len(rows), "open match", "open matches")
    text.caption(counted, f"; the first {_MOST_LISTED} are listed" * (len(rows) > _MOST_LISTED))
    picker(
        "graph_finder",
        rows[:_MOST_LISTED],
        partial(_go_to, model, view),
        view.search,
        partial(setattr, view, "search"),
        hint="Find a node by name or op",
    )


def _row(node: Node, title: str) -> Row:
    return Row(str(node.id), title, node.label)
