"""How to give each op operands and settings that fit. Any other op gets `same_shapes`."""

from engine.counterexample.recipes import elementwise, layers, layout, pieces
from engine.counterexample.recipes.elementwise import same_shapes

RECIPES = {
    kind: recipe
    for module in (elementwise, layout, pieces, layers)
    for kinds, recipe in module.RECIPES.items()
    for kind in (kinds.split() if isinstance(kinds, str) else kinds)
}
ANY_OP = ["Relu", "Neg", "Exp", "Identity", *sorted(RECIPES)]

__all__ = ["ANY_OP", "RECIPES", "same_shapes"]
