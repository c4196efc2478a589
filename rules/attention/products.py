"""The two matrix products of an attention, as a MatMul or as an Einsum."""

import re

from engine import Value, need


def transposes_second(product: Value) -> bool:
    """Whether it multiplies by the transpose of its second operand, as "bid,bjd->bij" does."""
    if product.op_type == "MatMul":
        return False
    a, b = product.inputs
    terms = re.fullmatch(r"(.*)(\w)(\w),\1(\w\w)->\1\2(\w)", product.equation.replace(" ", ""))
    leading, row, inner, second, column = terms.groups() if terms else [""] * 5
    letters = leading.replace("...", "") + row + inner + column
    need(
        terms and len({*letters}) == len(letters) and {*second} == {inner, column},
        "an Einsum must multiply the matrices on its operands' last two axes",
        says="{product} multiplies the matrices on its operands' last two axes",
    )
    need(
        a.shape[-1] == b.shape[second.index(inner) - 2],
        "an Einsum must not broadcast the axis that it sums over",
        says="the axis that it sums over has one size",
        routine=True,
    )
    return second[-1] == inner


def key_order(product: Value, result: Value) -> list[int]:
    """The permutation that puts the keys of `product` in rows, as Attention takes them."""
    need(
        not transposes_second(result) and product.inputs[1].rank > 1,
        "keys and values must be matrices, and each value a row",
        says="keys and values are matrices, and each value is a row",
        routine=True,
    )
    *leading, rows, columns = range(product.inputs[1].rank)
    return [*leading, rows, columns] if transposes_second(product) else [*leading, columns, rows]
