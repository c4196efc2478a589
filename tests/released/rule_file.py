from engine import (
    Array,
    Draft,
    Shape,
    Value,
    broadcast_shapes,
    fits_into,
    is_float,
    need,
    op,
    rule,
    same,
)


@rule("y = Neg(Neg(x))", bypass=True)
def signs(x: Value) -> Value:
    """Two signs cancel."""
    return x


@rule("y = Mul(x, const(k))", late=True)
def doubling(x: Value, k: Array, y: Value) -> Draft:
    """Twice is a sum."""
    need(is_float(x.dtype) and (k == 2).all(), "the factor must be 2")
    need(fits_into(Shape(k.shape), x.shape) and same(x.shape[0], y.shape[0]))
    need(broadcast_shapes(x.shape, Shape(k.shape)) == x.shape)
    return op.Add(x, x)
