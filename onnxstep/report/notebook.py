"""A step and a run as a notebook shows them: HTML with no scripts."""

from __future__ import annotations

import base64

from engine import Stepper
from engine.diff import Comparison
from engine.draw import Picture, step_picture, window_picture
from engine.stepping import Fork, Step
from onnxstep.markup import assets, comparison
from onnxstep.markup.elements import Html, tag
from onnxstep.report import contents, pages


def of_step(step: Step) -> str:
    graph = Fork.at(step).graph
    if step.parent is None:
        return _styled(tag("h2", "The original model"), _image(window_picture(graph)))
    picture = _image(step_picture(graph, step.patch))
    return _styled(pages.headline(contents.Entry(step, False)), picture, pages.details(step))


def of_run(stepper: Stepper) -> str:
    return _styled(pages.summary(stepper, contents.entries(stepper)))


def of_comparison(found: Comparison) -> str:
    return _styled(comparison.summary(found))


def _image(picture: Picture) -> Html:
    data = base64.b64encode(picture.svg.encode()).decode()
    return Html(f'<img alt="The graph" src="data:image/svg+xml;base64,{data}">')


def _styled(*content: Html) -> str:
    """Nesting keeps the styles away from the rest of the notebook."""
    css = assets.markup_css().replace(":root", "&") + assets.read("notebook.css")
    return f"<style>.onnxstep {{ {css} }}</style>{tag('div', *content, kind='onnxstep')}"
