"""Pictures of graphs: nodes -> Scene (what to show) -> DOT -> Graphviz's layout -> SVG.

Threads that share a graph hold its stepper's lock while they draw it.
"""

from engine.draw.pattern import pattern_picture
from engine.draw.picture import Picture
from engine.draw.step import preview_picture, step_picture
from engine.draw.window import near_miss_picture, window_picture

__all__ = [
    "Picture",
    "near_miss_picture",
    "pattern_picture",
    "preview_picture",
    "step_picture",
    "window_picture",
]
