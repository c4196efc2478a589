"""Pictures of graphs: nodes -> Scene (what to show) -> DOT -> Graphviz's layout -> SVG."""

from engine.draw.folded import FoldedGraph
from engine.draw.labels import operand_name, what_it_does
from engine.draw.layout import POOL
from engine.draw.pattern import pattern_picture
from engine.draw.picture import Picture
from engine.draw.scene import Role
from engine.draw.selection import shown_at
from engine.draw.step import step_picture
from engine.draw.style import page_css
from engine.draw.typeset import HALF_PAGE, Pane
from engine.draw.window import failed_node_picture, near_miss_picture, window_picture
