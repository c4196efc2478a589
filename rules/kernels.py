"""Groups of nodes that runtimes fuse into one kernel. A rule prefers to leave them whole."""

from engine import Value, need


def is_dequantised(value: Value | None) -> bool:
    """Also through a Transpose, which runtimes apply to the integers."""
    if value is not None and value.op_type == "Transpose":
        value = value.inputs[0]
    return value is not None and value.op_type == "DequantizeLinear"


def is_quantised_product(value: Value) -> bool:
    return value.op_type == "MatMul" and any(map(is_dequantised, value.inputs))


def prefer_transpose_free(x: Value) -> None:
    """For a rule that puts an op between `x` and its Transpose."""
    need(
        not (x.op_type == "DequantizeLinear" or is_quantised_product(x)),
        "runtimes fuse the quantised ops before the Transpose only as they are",
        says="{x} is no part of a quantised kernel",
        routine=True,
        preference=True,
    )


def prefer_matmul_of_floats(y: Value) -> None:
    """For a rule that makes a Gemm of `y`."""
    need(
        not is_quantised_product(y),
        "runtimes have more quantised kernels for MatMul than for Gemm",
        says="{y} is no quantised MatMul",
        routine=True,
        preference=True,
    )


def prefer_no_integer_product(operand: Value) -> None:
    """For a rule that regroups the op which reads `operand`."""
    need(
        not (operand.op_type == "Cast" and operand.inputs[0].op_type == "MatMulInteger"),
        "runtimes fuse a MatMulInteger with the Cast and the scale that follow it",
        says="{operand} is no product of quantised matrices",
        routine=True,
        preference=True,
    )


def prefer_no_gelu(x: Value) -> None:
    """For a rule that takes away the constant by which `x` is scaled."""
    gates = [each for each in x.inputs if x.op_type == "Mul" and each.op_type == "Add"]
    need(
        not any(operand.op_type == "Erf" for gate in gates for operand in gate.inputs),
        "runtimes fuse a GELU only with its factor of 1/2",
        says="the factor is not that of a GELU",
        routine=True,
        preference=True,
    )
