"""Compute only the row that is used."""

from engine import Array, Draft, Value, is_float, need, op, rule, same
from rules.attention.neighbours import need_no_window, need_result_alone
from rules.attention.sizes import spans
from rules.helpers import need_free_broadcast


@rule("""
    all_rows = (MatMul | LayerNormalization | unary | binary)(x, *others)
    y = Gather(all_rows, const(index), axis=axis)
""")
def pick_row_first(
    x: Value, others: list[Value], all_rows: Value, index: Array, axis: int
) -> Draft:
    """Where only one row is used, as a classifier uses one token, only that need be computed."""
    need(
        index.ndim == 0 and is_float(x.dtype),
        "one row of floats must be picked",
        says="row {index} alone is picked",
    )
    from_end, attrs = axis % all_rows.rank - all_rows.rank, all_rows.attrs
    if all_rows.op_type not in ("MatMul", "LayerNormalization"):
        need_free_broadcast(all_rows)
        operands = (_row(each, all_rows, index, from_end) for each in (x, *others))
        return all_rows.op(*operands, **attrs)
    is_norm = all_rows.op_type == "LayerNormalization"
    mixed = x.rank - all_rows.axis % x.rank if is_norm else 1  # how many of the last axes
    need(
        -from_end > mixed and all(e.rank <= mixed if is_norm else e.rank == 2 for e in others if e),
        "each row must be computed alike, and from itself alone",
        says="{all_rows} computes each row alike, and from itself alone",
    )
    row = op.Gather(x, index, axis=x.rank + from_end)
    return all_rows.op(row, *others, **attrs | ({"axis": -mixed} if is_norm else {}))


def _row(operand: Value | None, result: Value, index: Array, from_end: int) -> Value | Draft | None:
    if operand is None or operand.rank < -from_end:
        return operand
    size, axis = operand.shape[from_end], operand.rank + from_end
    if same(size, result.shape[from_end]):
        return op.Gather(operand, index, axis=axis)
    need(
        same(size, 1),
        "it must be known whether an operand is broadcast along that axis",
        says="{operand} is broadcast along that axis",
    )
    return op.Squeeze(operand, axes=[axis])


@rule("""
    attended = Attention(q, k, v, opt(mask), is_causal=0)
    guarded = Where(IsNaN(attended), filler, attended) | attended
    y = Gather(guarded, const(index), axis=axis)
""")
def pick_query_first(
    q: Value, k: Value, v: Value, mask: Value | None, attended: Value, filler: Value | None,
    index: Array, axis: int,
) -> Draft:  # fmt: skip
    """Each query attends by itself, so the queries whose results are not used can go."""
    need(
        attended.rank == 3 and axis % 3 == 1 and index.ndim == 0,
        "the result of one query must be picked",
        says="the result of query {index} alone is picked",
    )
    need_result_alone(attended)
    need_no_window(attended)
    need(
        filler is None or filler.rank == 0,
        "one number must replace every NaN",
        says="no NaN is replaced by a number of its own",
        routine=True,
    )
    query = op.Unsqueeze(op.Gather(q, index, axis=1), axes=[1])
    result = op.Attention(query, k, v, mask and _mask_row(mask, q, index), **attended.attrs)
    return op.Squeeze(op.Where(op.IsNaN(result), filler, result) if filler else result, axes=[1])


def _mask_row(mask: Value, q: Value, index: Array) -> Value | Draft:
    if mask.rank < 2 or same(mask.shape[-2], 1):
        return mask
    need(
        int(index) in (0, -1) or spans(mask.shape[-2], q.shape[1]),
        "it must be known whether the mask has a row for each query",
        says="{mask} has a row {index}",
        routine=True,
    )
    return op.Gather(mask, index[None], axis=mask.rank - 2)
