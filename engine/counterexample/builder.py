"""Build a small model that a pattern matches.

Wishes go down the pattern and real shapes come back up: an op asks for its first operand, sees
what it got, and fits its other operands and its settings to that.
"""

from __future__ import annotations

from engine.counterexample.instance import Instance
from engine.counterexample.node_maker import NodeMaker
from engine.counterexample.recipes import ANY_OP, RECIPES, same_shapes
from engine.counterexample.sketch import Made
from engine.counterexample.value_maker import ValueMaker, Wish
from engine.pattern import tree


class Builder(ValueMaker):
    def build(self) -> Instance:
        """Raises Misfit."""
        wish = Wish(self.shape("result"), self.dtype("result"))
        results = [made for root in self.pattern.roots for made in self.results(root, wish)]
        if (
            self.sketch.plan.nodes[-1].kind == "Identity"
        ):  # as the last node, it could not be removed
            results[-1:] = self.sketch.node("Transpose", results[-1:], {})
        return self.sketch.instance(results, self.choices)

    def _op(self, part: tree.Op, wish: Wish) -> list[Made]:
        if part not in self.names:
            kinds = ANY_OP if tree.ANYTHING in part.kinds else sorted(part.kinds)
            maker = NodeMaker(self, part, self.pick(f"{self.label(part)} op", kinds), wish)
            RECIPES.get(maker.kind, same_shapes)(maker)
            self.names[part] = maker.finish()
        return self.names[part]  # type: ignore[no-any-return]
