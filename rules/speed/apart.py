"""Keep nodes apart that onnxruntime would fuse into a slower kernel."""

from engine import Draft, Value, need, op, rule


@rule("total = Add(a, b); y = LayerNormalization(total, scale, opt(shift))", late=True)
def keep_sum_out_of_norm(a: Value, b: Value, scale: Value, shift: Value | None, y: Value) -> Draft:
    """Runtimes fuse an Add into the layer norm behind it, which may be slower, but no Sum."""
    need(
        a.rank == 3 and a.shape == b.shape,
        "only a sum of two sequences of one shape is fused",
        says="{a} and {b} are sequences of one shape, {a.shape}",
    )
    return op.LayerNormalization(op.Sum(a, b), scale, shift, **y.attrs)
