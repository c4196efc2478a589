"""A finished picture: SVG for the page, and SVG and DOT files that stand alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from engine.draw import svg
from engine.draw.dot import to_dot
from engine.draw.layout import MARGIN, Rect, around, lay_out
from engine.draw.routes import routes
from engine.draw.scene import Scene
from engine.draw.style import file_css
from engine.draw.typeset import HALF_PAGE, Pane
from engine.workers import WorkerError

_CAPTION_HEIGHT = 30


@dataclass(frozen=True, eq=False)
class Picture:
    """One pane, or two (before and after) in the same coordinates.

    A box is a `<g class="node ROLE" data-node="ID">`, with the id of its node in the graph.
    """

    scenes: Mapping[str, Scene]  # by caption
    contents: tuple[str, ...]  # each pane's SVG elements
    bounds: Rect

    @property
    def panes(self) -> list[str]:
        """An `<svg>` for each pane, for a page that has `style.page_css`."""
        left, top, right, bottom = self.bounds
        view = f"{left:.0f} {top:.0f} {right - left:.0f} {bottom - top:.0f}"
        return [f'<svg class="picture" viewBox="{view}">{each}</svg>' for each in self.contents]

    @property
    def nodes(self) -> set[int]:
        """The ids of the graph nodes that are drawn."""
        boxes = (box for scene in self.scenes.values() for box in scene.boxes.values())
        return {box.node for box in boxes if box.node is not None}

    @property
    def svg(self) -> str:
        """A file with the panes side by side."""
        left, top, right, bottom = self.bounds
        wide, high = round(right - left), round(bottom - top) + _CAPTION_HEIGHT
        total = wide * len(self.contents)
        lines = [
            f'<svg xmlns="http://www.w3.org/2000/svg" class="picture" width="{total}"'
            f' height="{high}" viewBox="0 0 {total} {high}">',
            f"<style>{file_css()}</style>",
            f'<rect class="paper" width="{total}" height="{high}"/>',
        ]
        for index, (caption, content) in enumerate(zip(self.scenes, self.contents, strict=True)):
            shift = f"{index * wide - left:.0f} {_CAPTION_HEIGHT - top:.0f}"
            lines.append(svg.text(index * wide + MARGIN, 22, caption, "caption"))
            lines.append(f'<g transform="translate({shift})">{content}</g>')
        return "\n".join([*lines, "</svg>\n"])

    @property
    def dot(self) -> str:
        return to_dot(self.scenes)


def paint(scenes: Mapping[str, Scene], pane: Pane = HALF_PAGE) -> Picture:
    """If Graphviz fails, the picture says so: stepping can go on without it."""
    try:
        layouts = lay_out(list(scenes.values()), pane)
    except WorkerError as error:
        notice = svg.text(0, 0, f"No picture, as Graphviz failed: {error}", "notice")
        return Picture(scenes, (notice,) * len(scenes), Rect(-220, -30, 220, 30))
    contents, covered = [], []
    for scene, layout in zip(scenes.values(), layouts, strict=True):
        courses = routes(scene, layout)
        contents.append("".join(svg.elements(scene, layout, courses)))
        covered += layout.covered()
        covered += [Rect(x, y, x, y) for points in courses.values() for x, y in points]
    return Picture(scenes, tuple(contents), around(covered or [Rect(0, 0, 100, 0)]))
