"""The graph as it is now, with its open matches. Of a large one, a window around any node."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial

import streamlit as st

from engine.draw import Picture, shown_at, window_picture
from engine.explain import search_nodes
from engine.model import Node
from engine.rewrite import Attempt
from ui.state.open_matches import open_attempts
from ui.state.open_model import OpenModel
from ui.state.shown import shown_step
from ui.widgets import text
from ui.widgets.graph_view import show_picture
from ui.widgets.picker import Row, picker

TITLE = "Whole graph"
ORDER = 50

_SIZES = (40, 120, 400)
_MOST_LISTED = 50
_HEIGHT = "max(320px, 100vh - 140px)"
_TALL_PANEL = """<style>
.st-key-panel_body:has(.st-key-whole_graph) { max-height: none; }
.st-key-graph_finder .picker .rows { max-height: max(120px, 100vh - 440px); }
</style>"""


@dataclass
class _View:
    size: int
    search: str = ""
    centre: int | None = None
    selected: int | None = None
    step: Hashable = None
    pictures: dict[Hashable, Picture] = field(default_factory=dict)  # the last one


def render(model: OpenModel) -> None:
    graph = model.stepper.graph
    size = _SIZES[-1] if graph.node_count <= _SIZES[-1] else _SIZES[1]  # the whole, if it fits
    view = model.keep("whole graph", lambda: _View(size))
    st.html(_TALL_PANEL)
    controls, drawing = st.columns([1, 2.6])
    attempts = open_attempts(model)
    matches = [each for each in attempts or () if each.fired]
    _follow(model, view)
    picture = _picture(model, view, matches)
    is_whole = sum(not graph.nodes[id].tensor for id in picture.nodes) >= graph.node_count
    with controls:
        with st.container():
            if attempts is None:
                text.pending("Looking for matches…")
            _selection(model, view, matches, is_whole)
        if graph.node_count > _SIZES[0]:
            st.session_state["window_size"] = view.size
            st.radio(
                "Nodes in the window",
                _SIZES,
                key="window_size",
                horizontal=True,
                on_change=lambda: setattr(view, "size", st.session_state["window_size"]),
            )
        _finder(model, view, matches)
    with drawing:
        count = text.count(graph.node_count, "node")
        show_picture(
            picture,
            "whole_graph",
            height=_HEIGHT,
            captions=[f"All {count}" if is_whole else f"{view.size} of {count}"],
            selected=model.selected_node,
            centre=view.centre,
            on_click=partial(_select, model, view),
            reveal=True,
        )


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
        view.centre = next((shown_at(graph, node).id for node in present), None)
    if view.selected != model.selected_node and model.selected_node in graph.nodes:
        view.centre = shown_at(graph, graph.nodes[model.selected_node]).id
    view.step, view.selected = stepper.current, model.selected_node


def _picture(model: OpenModel, view: _View, matches: list[Attempt]) -> Picture:
    graph, step = model.stepper.graph, model.stepper.current
    centre = None if view.centre is None else graph.nodes[view.centre]
    key = (step, centre, view.size, tuple(match.place for match in matches))
    if key not in view.pictures:
        added = step.patch.added if step.parent else ()
        view.pictures = {key: window_picture(graph, centre, matches, view.size, added)}
    return view.pictures[key]


def _select(model: OpenModel, view: _View, id: int) -> None:
    """A click leaves the window where it is."""
    model.selected_node = view.selected = id


def _go_to(model: OpenModel, view: _View, id: int | str) -> None:
    graph = model.stepper.graph
    if node := graph.nodes.get(int(id)):
        view.centre = shown_at(graph, node).id
        _select(model, view, view.centre)


def _selection(model: OpenModel, view: _View, matches: list[Attempt], is_whole: bool) -> None:
    graph = model.stepper.graph
    if model.selected_node not in graph.nodes:
        click = "marked ▶ to apply a rule there" if matches else "to select it"
        text.caption(f"Click a node {click}. Drag to pan, scroll to zoom.")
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
    if not is_whole and node.id != view.centre:
        st.button("Move the window here", on_click=partial(_go_to, model, view, node.id))


def _finder(model: OpenModel, view: _View, matches: list[Attempt]) -> None:
    if view.search.strip():
        rows = [_row(node, node.op_type) for node in search_nodes(model.stepper.graph, view.search)]
        counted = f"{text.count(len(rows), 'node')} found"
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
