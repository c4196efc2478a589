"""What an Attention can absorb: a scale, repeated heads, a cache, and the parting into heads."""

import math
from typing import Any

from engine import Draft, Value, need, op, rule
from engine.model import RESHAPING
from rules.attention.guards import need_head_axis, need_one_type, need_positive_scale
from rules.attention.sizes import measured
from rules.attention.stacks import stacked
from rules.helpers import factor_of, in_place_of, keeps_shape

HEADS_FIRST = [0, 2, 1, 3]  # between [batch, length, heads, size] and [batch, heads, length, size]


def need_result_alone(y: Value) -> None:
    need(
        not any(y.outputs[1:]),
        "the op's other outputs would change",
        says="{y} is the op's only output",
        routine=True,
    )


def need_no_window(y: Value) -> None:
    need(
        max(y.attrs.get("left_window_size", -1), y.attrs.get("right_window_size", -1)) < 0,
        "the attention must not have a window",
        says="the attention has no window",
        routine=True,
    )


def scale_of(y: Value) -> float:
    """The scale of the Attention `y`. Unless it is given, it is 1 / √(size of a head)."""
    if y.scale:
        return float(y.scale)
    size = y.inputs[0].shape[-1]
    need(
        isinstance(size, int),
        "the default scale depends on the size of a head",
        says="a head has a fixed size",
        routine=True,
    )
    return 1 / math.sqrt(size if y.rank == 4 else size // y.q_num_heads)


@rule("""
    factor = full(c)
    scaled = Mul(x, factor) | Div(x, factor)
    operand = scaled | Transpose(scaled)
    y = Attention(operand, *opt(_)) | Attention(_, operand, _, opt(_))
""")
def fuse_scale_into_attention(
    x: Value, factor: Value, c: Any, scaled: Value, operand: Value, y: Value
) -> Draft:
    """Scaling the queries or the keys is scaling their products."""
    need_one_type(x, y.inputs[2])
    need_result_alone(y)
    need(
        keeps_shape(factor, x) and y.inputs.count(operand) == 1,
        "the constant must scale this operand, and do nothing else",
        says="the constant scales {operand}, and does nothing else",
        routine=True,
    )
    scale = need_positive_scale(scale_of(y) * float(factor_of(scaled, c)))
    bare = x if operand == scaled else op.Transpose(x, **operand.attrs)
    return op.Attention(*in_place_of(operand, bare, y.inputs), **y.attrs | {"scale": scale})


@rule("""
    y = Attention(Reshape(q, _), Reshape(k, _), Reshape(v, _), q_num_heads=1, kv_num_heads=1)
""")
def unstack_heads(q: Value, k: Value, v: Value, y: Value) -> Draft:
    """Attention has an axis for the heads, so they need not be joined to the batch."""
    need_result_alone(y)
    parted = [(*q.shape[:2], *stack.shape[1:]) for stack in y.inputs]
    need(
        y.rank == 3 and [q.shape, k.shape, v.shape] == parted,
        "each Reshape may only join the batch and the heads",
        says="each Reshape only joins the batch and the heads, {q.shape[:2]}",
    )
    result = op.Attention(q, k, v, **y.attrs | {"q_num_heads": None, "kv_num_heads": None})
    return stacked(result, measured(q, q.shape[1]))


@rule("y = (Transpose | reshaping)(Where(IsNaN(x), filler, x), *opt(rest))")
def delay_nan_guard(x: Value, filler: Value, rest: list[Value], y: Value) -> Draft:
    """NaN can be replaced after the elements are moved, which lets an Attention absorb the move."""
    source = x
    while source.op_type in (*RESHAPING, "Transpose"):
        source = source.look_through()[0]
    need(
        source.op_type == "Attention",
        "only after an Attention is there anything to gain",
        says="{x} holds the result of an Attention",
    )
    need(filler.rank == 0, "one number must replace every NaN", says="{filler} replaces every NaN")
    moved = y.op(x, *rest, **y.attrs)
    return op.Where(op.IsNaN(moved), filler, moved)


def repeated(name: str) -> str:
    """Each head copied along an axis of its own, which is then joined to the heads."""
    return f"""
    {name}_copies = (Expand | Tile)({name}_once, _)
    {name} = reshaping({name}_copies, *_) | {name}_copies
"""


def before_repeating(once: Value, copies: Value, heads: Value) -> Value | Draft:
    batch, _, *rest = heads.shape
    groups = once.shape[1] if once.rank == 5 else 1
    single = [batch, groups, 1, *rest] if once.rank == 5 else [batch, 1, *rest]
    need(
        once.shape == single
        and copies.rank == once.rank
        and copies.shape[: once.rank - 3] == single[:-3]
        and copies.shape[-2:] == rest,
        "each head must be repeated in a run of its own, and nothing else",
        says="{heads} repeats each of {groups} heads in a run of its own",
    )
    return op.Squeeze(once, axes=[2]) if once.rank == 5 else once


@rule(f"""{repeated("k")}{repeated("v")}
    y = Attention(q, k, v, opt(mask))
""")
def fuse_grouped_heads(
    q: Value, k: Value, k_copies: Value, k_once: Value,
    v: Value, v_copies: Value, v_once: Value, mask: Value | None, y: Value,
) -> Draft:  # fmt: skip
    """Attention shares each head of keys and values among a group of queries by itself."""
    need_head_axis(y)
    need_result_alone(y)
    keys, values = before_repeating(k_once, k_copies, k), before_repeating(v_once, v_copies, v)
    need(
        k_once.shape[1] == v_once.shape[1],
        "keys and values must be grouped alike",
        says="keys and values both have {k_once.shape[1]} heads",
    )
    stated = y.kv_num_heads and k_once.shape[1]
    return op.Attention(q, keys, values, mask, **y.attrs | {"kv_num_heads": stated})


@rule("""
    keys = Concat(past_k, k, axis=_)
    values = Concat(past_v, v, axis=_)
    y = Attention(q, keys, values, opt(mask), is_causal=0)
    keys; values
""")
def fuse_cache_into_attention(
    q: Value, k: Value, v: Value, past_k: Value, past_v: Value,
    keys: Value, values: Value, mask: Value | None, y: Value,
) -> list[Draft]:  # fmt: skip
    """Attention can append the new keys and values to their cache, and hand that on."""
    need_head_axis(y)
    need_result_alone(y)
    need(
        keys.axis % 4 == values.axis % 4 == 2 and keys != values,
        "keys and values must each grow along their length",
        says="keys and values each grow along their length",
    )
    need(
        k.shape[:3] == v.shape[:3] and k.shape[:2] == past_k.shape[:2] == past_v.shape[:2],
        "there must be a new value for each new key, in the cache's batch and heads",
        says="there is a new value for each new key, {k.shape[2]} for each head",
    )
    need(
        k.shape[2] == q.shape[2],
        "the new keys must be those of the queries, as the op refuses to append none",
        says="there is a new key for each query",
    )
    need_no_window(y)
    return list(op.Attention(q, k, v, mask, past_k, past_v, outputs=3, **y.attrs))


def heads_first(name: str) -> str:
    """A value whose heads were moved before its length, and which may have been rotated since."""
    return f"""
    {name}_moved = Transpose({name}_parted, perm={HEADS_FIRST})
    {name} = RotaryEmbedding({name}_moved, *opt(_)) | {name}_moved
"""


def with_heads_joined(parted: Value, operand: Value) -> Draft:
    """`operand` as [batch, length, heads * size]."""
    *_, heads, size = parted.shape
    need(
        isinstance(heads * size, int),
        "the op needs a fixed number of heads, of a fixed size",
        says="{operand} has {heads} heads of size {size}",
    )
    joined = op.Reshape(parted, [0, 0, heads * size])
    if operand.op_type == "RotaryEmbedding":
        return operand.op(joined, *operand.inputs[1:], **operand.attrs | {"num_heads": heads})
    return joined


@rule(f"""{heads_first("q")}{heads_first("k")}{heads_first("v")}
    [*ys] = Attention(q, k, v, *opt(_))
""")
def fuse_heads_into_attention(
    q: Value, q_parted: Value, k: Value, k_parted: Value, v: Value, v_parted: Value, ys: list[Value]
) -> list[Draft]:
    """Attention can part its operands into heads, and join the results, by itself."""
    y, reader = ys[0], ys[0].only_reader
    need(
        reader is not None and reader.op_type == "Transpose" and list(reader.perm) == HEADS_FIRST,
        "the heads must be moved back afterwards, or there would be no node fewer",
        says="{reader} moves the heads back",
    )
    joined = map(with_heads_joined, (q_parted, k_parted, v_parted), (q, k, v))
    heads = {"q_num_heads": q.shape[1], "kv_num_heads": k.shape[1]}
    result, *others = op.Attention(*joined, *y.inputs[3:], outputs=len(ys), **y.attrs | heads)
    parted = op.Reshape(result, [0, 0, q.shape[1], v.shape[3]])
    return [op.Transpose(parted, perm=HEADS_FIRST), *others]
