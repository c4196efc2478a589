"""Products, convolutions, pooling, normalisation and resizing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from engine.counterexample.instance import Misfit
from engine.counterexample.node_maker import NodeMaker
from engine.counterexample.recipes.elementwise import Recipes, smaller
from engine.counterexample.recipes.layout import ranked
from engine.counterexample.sketch import Made
from engine.counterexample.values import drawn

_EINSUMS = ("ij,jk->ik", "ij->ji", "bij,bjk->bik", "ij,kj->ik", "ij->i", "i,j->ij")


def matmul(node: NodeMaker) -> None:
    shape = node.wish.shape if len(node.wish.shape) > 1 else node.shape((1, 2, 2, 2, 3))
    if node.by_rigidity(2)[0] == 1:
        b = node.operand(1, (*smaller(node, "batch", shape[:-2]), node.size("inner"), shape[-1]))
        node.operand(0, (*shape[:-1], *b.shape[-2:][:1]))
        return
    a = node.operand(0, (*shape[:-1], node.size("inner")))
    matrix = (*smaller(node, "batch", a.shape[:-2]), *a.shape[-1:], shape[-1])
    node.operand(1, node.pick("right", (matrix,) * 7 + (a.shape[-1:], (2, *matrix))))


def gemm(node: NodeMaker) -> None:
    rows, columns = node.shape([2])
    turn_a, turn_b = (
        -1 if node.setting(name, 1, optional=node.pick(name, (True, True, False))) else 1
        for name in ("transA", "transB")
    )
    a = node.operand(0, (rows, node.size("inner"))[::turn_a]).shape[::turn_a]
    b = node.operand(1, (*a[1:], columns)[::turn_b]).shape[::turn_b]
    node.optional(2, smaller(node, "bias", (*a[:1], *b[1:])))


def einsum(node: NodeMaker) -> None:
    equation = node.setting("equation", node.pick("equation", _EINSUMS))
    for index, term in enumerate(str(equation).partition("->")[0].replace("...", "?").split(",")):
        node.operand(index, [node.size(letter) for letter in term.strip()])


def image(node: NodeMaker, channels: int | None = None) -> Made:
    batch, wished_channels, *sizes = (
        node.shape((4, 3, 4)) if len(node.wish.shape) != 5 else node.wish.shape
    )
    margin = node.pick("margin", (0, 0, 0, 2))
    x = node.operand(0, (batch, channels or wished_channels, *(size + margin for size in sizes)))
    if x.rank < 3:
        raise Misfit
    return x


def window(node: NodeMaker, x: Made, kernel: Sequence[int]) -> None:
    """Strides, dilations and padding."""

    def each(name: str, options: Sequence[int]) -> list[int]:
        return [node.pick(f"{name} {axis}", options) for axis in range(len(kernel))]

    plain = node.pick("plain", (1, 0))
    node.setting("strides", each("stride", (1,) if plain else (1, 2)), optional=True)
    dilations = node.setting("dilations", each("dilation", (1,) if plain else (1, 1, 2)), True)
    spans = [(k - 1) * d for k, d in zip(kernel, dilations or [1] * len(kernel), strict=False)]
    way = node.pick("padding", ("none", "same", "same", "any", "any", "auto"))
    proposal = (
        node.pick("auto_pad", ("SAME_UPPER", "SAME_LOWER", "VALID")) if way == "auto" else None
    )
    automatic = node.setting("auto_pad", proposal) not in (None, "NOTSET")
    pads = {
        "same": [span // 2 for span in spans] + [span - span // 2 for span in spans],
        "any": [
            min(p, k - 1) for s in "ab" for p, k in zip(each(s, (0, 1, 2)), kernel, strict=True)
        ],
    }.get(way)
    pads = node.setting("pads", None if automatic else pads) or [0] * 2 * len(kernel)
    room = [n + a + b for n, a, b in zip(x.shape[2:], pads, pads[len(kernel) :], strict=False)]
    fits = node.kind == "ConvTranspose" or all(s < n for s, n in zip(spans, room, strict=False))
    if not fits or (automatic and (any(pads) or max(dilations or [1]) > 1)):
        raise Misfit


def kernel_of(node: NodeMaker, x: Made) -> Sequence[int]:
    square = node.pick("square", (1, 1, 0))
    sizes = [node.pick(f"kernel {0 if square else a}", (1, 2, 3, 3)) for a in range(x.rank - 2)]
    return node.stated("kernel_shape") or sizes


def conv(node: NodeMaker) -> None:
    x = image(node, node.pick("channels", (None, None, 1, 2, 4)))
    channels = x.shape[1]
    divisors = [n for n in range(2, channels + 1) if channels % n == 0]
    group = node.setting("group", node.pick("group", (1, 1, *divisors)), optional=True) or 1
    wished = node.wish.shape[1] if len(node.wish.shape) > 2 else node.size("filters")
    if not isinstance(group, int) or group < 1 or channels % group:
        raise Misfit
    each = max(node.pick("filters", (wished, wished, wished, 1, 2)) // group, 1)
    leading = (each * group, channels // group) if node.kind == "Conv" else (channels, each)
    w = node.operand(1, (*leading, *kernel_of(node, x)))
    if w.rank != x.rank:
        raise Misfit
    node.optional(2, [w.shape[0] if node.kind == "Conv" else w.shape[1] * group])
    node.setting("kernel_shape", w.shape[2:], optional=True)
    window(node, x, w.shape[2:])


def pool(node: NodeMaker) -> None:
    x = image(node)
    if not node.kind.startswith("Global"):
        window(node, x, node.setting("kernel_shape", kernel_of(node, x)))
        node.setting("ceil_mode", node.pick("ceil_mode", (0, 0, 1)), optional=True)


def channel_norm(node: NodeMaker) -> None:
    x = node.operand(0, node.shape((2, 3, 4) if node.kind == "BatchNormalization" else (3, 4)))
    if x.rank < 2:
        raise Misfit
    channels = x.shape[1]
    if node.kind == "GroupNormalization":
        divisors = [n for n in range(1, channels + 1) if channels % n == 0]
        groups = node.setting("num_groups", node.pick("groups", divisors))
        channels = channels if node.builder.sketch.opset >= 21 else groups
    node.operand(1, [channels], x.dtype)
    node.operand(2, [channels], x.dtype)
    if node.kind == "BatchNormalization":
        node.operand(3, [channels], x.dtype)
        node.operand(4, [channels], x.dtype, drawn((1, 4, 0.25, 0.01), [channels], x.dtype, ""))


def layer_norm(node: NodeMaker) -> None:
    x = node.operand(0, ranked(node))
    sizes = x.shape[node.axis(x.rank, optional=True, default=-1) :]
    node.operand(1, sizes, x.dtype)
    node.optional(2, sizes, x.dtype)


def resize(node: NodeMaker) -> None:
    x = node.operand(0, node.shape((2, 3, 4)))
    factors = [node.pick(f"scale {axis}", (1, 1, 2, 0.5, 1.5)) for axis in range(x.rank)]
    node.setting("roi", [], optional=node.builder.sketch.opset > 12, dtype=np.float32)
    if node.setting("scales", factors, optional=True, dtype=np.float32) is None:
        node.setting("sizes", [max(int(n * f), 1) for n, f in zip(x.shape, factors, strict=True)])
    node.setting("mode", node.pick("mode", ("nearest", "linear")), optional=True)
    corners = node.pick("corners", ("asymmetric", "align_corners"))
    node.setting("coordinate_transformation_mode", corners, optional=True)


RECIPES: Recipes = {
    "MatMul": matmul,
    "Gemm": gemm,
    "Einsum": einsum,
    "Conv ConvTranspose": conv,
    "AveragePool LpPool MaxPool GlobalAveragePool GlobalLpPool GlobalMaxPool": pool,
    "BatchNormalization GroupNormalization InstanceNormalization": channel_norm,
    "LayerNormalization RMSNormalization": layer_norm,
    "Resize": resize,
}
