"""Scenes as a DOT file that any Graphviz can draw, words and all."""

from __future__ import annotations

from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING

from engine.draw.digraph import digraph
from engine.draw.scene import Box, Form, Frame, Role, Scene
from engine.draw.style import light
from engine.draw.text import legible

if TYPE_CHECKING:
    from graphviz import Digraph

_SIGNS = {Role.REMOVED: "− ", Role.ADDED: "+ ", Role.FAILED: "× ", Role.OPEN: "▶ "}
_COLOURS = {Role.REMOVED: "removed", Role.FAILED: "removed", Role.ADDED: "added", Role.OPEN: "open"}


def to_dot(scenes: Mapping[str, Scene]) -> str:
    font = {"fontname": "Helvetica", "fontsize": "12"}
    dot = digraph(
        "onnxstep",
        graph_attr={**font, "ranksep": "0.3", "labeljust": "l", "color": light("border")},
        node_attr={**font, "shape": "box", "height": "0.3"},
        edge_attr={**font, "fontsize": "10", "arrowsize": "0.7"},
    )
    for number, (caption, scene) in enumerate(scenes.items()):
        names = {key: f"n{number}_{index}" for index, key in enumerate(scene.boxes)}
        pane = digraph(f"cluster{number}", graph_attr={"label": f"<<b>{caption}</b>>"})
        _fill(pane, scene, names, ())
        for arrow in scene.arrows:
            values = scene.boxes[arrow.source].values
            words = [*values[arrow.value : arrow.value + 1], arrow.operand]
            pane.edge(
                names[arrow.source],
                names[arrow.target],
                label=_label([f" {_text(each)}" for each in words if each]),
                color=light(_COLOURS.get(arrow.role, "wire")),
                style="dashed" if arrow.role is Role.REMOVED else "solid",
            )
        dot.subgraph(pane)
    return dot.source


def _fill(graph: Digraph, scene: Scene, names: dict[str, str], frames: tuple[Frame, ...]) -> None:
    inner: dict[Frame, str] = {}
    for key, box in scene.boxes.items():
        if box.frames == frames:
            graph.node(names[key], **_looks(box))
        elif box.frames[: len(frames)] == frames:
            inner.setdefault(box.frames[len(frames)], f"cluster{len(frames)}_{names[key]}")
    for frame, name in inner.items():
        cluster = digraph(name, graph_attr={"label": _label([_text(frame.title)])})
        _fill(cluster, scene, names, (*frames, frame))
        graph.subgraph(cluster)


def _looks(box: Box) -> dict[str, str]:
    colour = _COLOURS.get(box.role)
    lines = [f"<b>{_SIGNS.get(box.role, '')}{_text(box.title)} </b> {_text(box.name)}"]
    lines += [f"<u>{_text(d.text)}</u>" if d.marked else _text(d.text) for d in box.details]
    border = "dashed" if box.role is Role.REMOVED else "solid"
    return {
        "label": _label(lines),
        "shape": "ellipse" if box.form is Form.TERMINAL else "box",
        "style": f"rounded,filled,{border}",
        "color": light(colour or "wire"),
        "fillcolor": light(f"{colour}-fill" if colour else "box"),
        "penwidth": "2" if colour else "1",
    }


def _label(lines: list[str]) -> str:
    return f"<{'<br/>'.join(lines)}>" if lines else ""


def _text(words: str) -> str:
    """Graphviz reads a backslash as an escape even in an HTML label, and stops at "]]>"."""
    return escape(legible(words)).replace("\\", "\\\\").replace("]", "&#93;")
