"""Rotary position embeddings: each pair of numbers in a head is turned by an angle."""

from typing import Any

from engine import Draft, Shape, Value, fits_into, need, op, rule, same
from engine.rewrite import need_opset
from engine.shapes import sliced_indices
from rules.attention.guards import need_head_axis
from rules.attention.neighbours import HEADS_FIRST
from rules.attention.sizes import spread
from rules.attention.tables import each_angle_once
from rules.fuse.activations import need_float_kernel
from rules.simplify.pieces import cuts_of
from rules.transposes.perms import transposed

PARTS = """
    low = Slice(x, *opt(const(_))) | one_of(Split(x, opt(_)))
    high = Slice(x, *opt(const(_))) | one_of(Split(x, opt(_)))
"""


def picked(part: Value, x: Value) -> range | None:
    """What the Slice or Split `part` takes of the last axis of `x`, if it cuts no other."""
    if not (part.shape[:-1] == x.shape[:-1] and isinstance(x.shape[-1], int)):
        return None
    if part.op_type == "Slice":
        cuts = cuts_of(part)
        is_forward = all(step > 0 for *_, step in cuts.values())
        cut = cuts.get(x.rank - 1, (0, x.shape[-1], 1))
        return sliced_indices(x.shape[-1], *cut) if is_forward else None
    sizes = [each.shape[-1] for each in part.outputs if each]
    if part.axis % x.rank != x.rank - 1 or not Shape(sizes).is_static or not all(part.outputs):
        return None
    start = sum(sizes[: part.outputs.index(part)])
    return range(start, start + part.shape[-1])


def need_pairs(x: Value, low: Value, high: Value, y: Value, interleaved: bool = False) -> None:
    need_opset(y, 23, "RotaryEmbedding")
    need_float_kernel(x, y)
    need_head_axis(y)
    need(
        isinstance(x.shape[-1], int) and x.shape[-1] % 2 == 0,
        "a head must have a fixed, even size",
        says="a head holds {x.shape[-1]} numbers",
    )
    size = range(x.shape[-1])
    pairs = (
        (size[::2], size[1::2]) if interleaved else (size[: len(size) // 2], size[len(size) // 2 :])
    )
    need(
        (picked(low, x), picked(high, x)) == pairs,
        "each pair must be neighbours, or lie in the two halves of a head",
        says="{low} and {high} hold the first and the second number of each pair",
    )


def once(table: Value, x: Value, interleaved: bool = False) -> Any:
    need(
        table.rank > 0 and table.shape[-1] == x.shape[-1],
        "the tables must be as long as a head",
        says="{table} is as long as a head",
        routine=True,
    )
    half = each_angle_once(table, interleaved)
    need(
        half is not None,
        "both numbers of a pair must be known to turn by the same angle",
        says="{table} lists each angle twice",
    )
    return half


def rotated(
    x: Value, cos: Value, sin: Value, halves: list[Any], interleaved: bool = False
) -> Draft:
    """`halves` are the tables `cos` and `sin` with each angle once."""
    leading = Shape((1,) * (4 - cos.rank) + cos.shape[:-1])
    need(
        cos.shape == sin.shape
        and (same(leading[1], 1) or same(leading[2], 1))
        and fits_into(leading, x.shape[:-1]),
        "all heads must turn by the same angles",
        says="the tables, of shape {cos.shape}, are the same for all heads",
    )
    head_axis = 1 if same(leading[1], 1) else 2
    shape = Shape(size for axis, size in enumerate(cos.shape, 4 - cos.rank) if axis != head_axis)
    if len(shape) < cos.rank:
        halves = [op.Squeeze(each, axes=[head_axis - 4]) for each in halves]
    tables = [spread(each, shape, {-3: (x, 0), -2: (x, 3 - head_axis)}) for each in halves]
    perm = range(4) if head_axis == 1 else HEADS_FIRST
    result = op.RotaryEmbedding(transposed(x, perm), *tables, interleaved=int(interleaved) or None)
    return transposed(result, perm)


def need_last_axis(joined: Value) -> None:
    need(
        joined.axis % joined.rank == joined.rank - 1,
        "the parts must be joined along the last axis",
        says="{joined} joins the parts along the last axis",
        routine=True,
    )


@rule(f"""{PARTS}
    turned = Concat(Neg(high), low, axis=_)
    whole = Cast(x, to=1) | x
    y = Add(Mul(whole, cos), Mul(Cast(turned, to=1) | turned, sin))
""")
def fuse_rotary_embedding(
    x: Value, whole: Value, low: Value, high: Value, turned: Value, cos: Value, sin: Value, y: Value
) -> Draft:
    """x * cos + [-x₂, x₁] * sin turns each pair of numbers from the two halves of a head."""
    need_pairs(x, low, high, y)
    need_last_axis(turned)
    return rotated(whole, cos, sin, [once(cos, x), once(sin, x)])


@rule(f"""{PARTS}
    first = Sub(Mul(low, cos), Mul(high, sin))
    second = Add(Mul(high, cos), Mul(low, sin))
    y = Concat(first, second, axis=_)
""")
def fuse_rotary_halves(
    x: Value, low: Value, high: Value, cos: Value, sin: Value, y: Value
) -> Draft:
    """[x₁ cos - x₂ sin, x₂ cos + x₁ sin] is the same rotation, written half by half."""
    need_pairs(x, low, high, y)
    need_last_axis(y)
    need(
        cos.rank > 0 and cos.shape[-1] == low.shape[-1],
        "the tables must have an angle for each pair",
        says="{cos} has an angle for each pair",
        routine=True,
    )
    return rotated(x, cos, sin, [cos, sin])


@rule(f"""{PARTS}
    pairs = Concat(Unsqueeze(Neg(high), axes=[-1]), Unsqueeze(low, axes=[-1]), axis=_)
    turned = Reshape(pairs, _)
    y = Add(Mul(x, cos), Mul(turned, sin))
""")
def fuse_interleaved_rotary(
    x: Value, low: Value, high: Value, pairs: Value, turned: Value, cos: Value, sin: Value, y: Value
) -> Draft:
    """x * cos + [-x₁, x₀, -x₃, x₂, …] * sin turns each pair of neighbours in a head."""
    need_pairs(x, low, high, y, interleaved=True)
    need_last_axis(pairs)
    need(
        turned.shape == x.shape,
        "the pairs must be put back in place",
        says="the pairs are put back in place",
        routine=True,
    )
    return rotated(x, cos, sin, [once(each, x, True) for each in (cos, sin)], interleaved=True)


@rule(f"""{PARTS}
    heads_first = Transpose(low, perm={HEADS_FIRST})
    turned = RotaryEmbedding(low, *opt(_), rotary_embedding_dim=0)
    turned_across = RotaryEmbedding(heads_first, *opt(_), rotary_embedding_dim=0)
    y = Concat(turned | Transpose(turned_across, perm={HEADS_FIRST}), high, axis=_)
""")
def fuse_partial_rotary(
    x: Value, low: Value, high: Value, turned: Value | None, turned_across: Value, y: Value
) -> Draft:
    """RotaryEmbedding can turn the start of each head, and hand on the rest."""
    need_head_axis(y)
    need_last_axis(y)
    first, rest = picked(low, x), picked(high, x)
    need(
        first and rest and [*first, *rest] == list(range(x.shape[-1])) and x.shape[-1] % 2 == 0,
        "the parts must be the start and the rest of a head of even size",
        says="{low} is the start of each head, and {high} the rest",
    )
    old, perm = (turned, range(4)) if turned else (turned_across, HEADS_FIRST)
    settings = old.attrs | {"rotary_embedding_dim": low.shape[-1]}
    return transposed(old.op(transposed(x, perm), *old.inputs[1:], **settings), perm)
