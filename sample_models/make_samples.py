"""Write the sample models: python -m sample_models.make_samples

Each is ONNX text. A tensor declared without a value is a weight, and gets seeded numbers that
suit the last word of its name. A node is named after its first output.
"""

import math
import zlib

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray

from onnxstep.samples import PAIRS, SAMPLES


def norm_weights(name: str, channels: int) -> str:
    roles = ("gamma", "beta", "mean", "var")
    return ", ".join(f"float[{channels}] {name}_{role}" for role in roles)


def batch_norm(name: str, x: str) -> str:
    return f"{name} = BatchNormalization({x}, {name}_gamma, {name}_beta, {name}_mean, {name}_var)"


def layer_norm(name: str, x: str) -> str:
    return f"""
    {name}_mean = ReduceMean({x}, last_axis)
    {name}_centred = Sub({x}, {name}_mean)
    {name}_squared = Pow({name}_centred, two)
    {name}_var = ReduceMean({name}_squared, last_axis)
    {name}_var_eps = Add({name}_var, epsilon)
    {name}_std = Sqrt({name}_var_eps)
    {name}_unit = Div({name}_centred, {name}_std)
    {name}_scaled = Mul({name}_unit, {name}_gamma)
    {name} = Add({name}_scaled, {name}_beta)
    """


RESNET_BLOCK = f"""
<ir_version: 8, opset_import: ["" : 17],
 doc_string: "A ResNet block whose padding and batch norms fold into the convolutions.">
resnet_block (float[batch,3,16,16] image) => (float[batch,10] logits)
<
    int64[8] one_pixel = {{0, 0, 1, 1, 0, 0, 1, 1}},
    float[8,3,3,3] stem_kernel, {norm_weights("stem_bn", 8)},
    float[8,8,3,3] conv1_kernel, {norm_weights("bn1", 8)},
    float[8,8,3,3] conv2_kernel, {norm_weights("bn2", 8)},
    float[8,10] fc_weight, float[10] fc_bias
>
{{
    stem_pad = Pad(image, one_pixel)
    stem_conv = Conv(stem_pad, stem_kernel)
    {batch_norm("stem_bn", "stem_conv")}
    stem_relu = Relu(stem_bn)

    pad1 = Pad(stem_relu, one_pixel)
    conv1 = Conv(pad1, conv1_kernel)
    {batch_norm("bn1", "conv1")}
    relu1 = Relu(bn1)
    conv2 = Conv<pads = [1, 1, 1, 1]>(relu1, conv2_kernel)
    {batch_norm("bn2", "conv2")}
    shortcut = Identity(stem_relu)
    residual = Add(bn2, shortcut)
    relu2 = Relu(residual)

    pool = GlobalAveragePool(relu2)
    features = Flatten(pool)
    dropout = Dropout(features)
    fc = MatMul(dropout, fc_weight)
    logits = Add(fc, fc_bias)
}}
"""

INCEPTION_BLOCK = f"""
<ir_version: 8, opset_import: ["" : 17],
 doc_string: "An Inception block whose three parallel 1x1 convolutions can become one.">
inception_block (float[batch,8,12,12] features) => (float[batch,18,12,12] mixed)
<
    float[4,8,1,1] a_kernel, {norm_weights("a_bn", 4)},
    float[6,8,1,1] b_kernel, {norm_weights("b_bn", 6)},
    float[8,6,3,3] b_3x3_kernel, float[8] b_3x3_bias,
    float[2,8,1,1] c_kernel, {norm_weights("c_bn", 2)},
    float[4,2,5,5] c_5x5_kernel, float[4] c_5x5_bias,
    float[2,8,1,1] d_kernel, {norm_weights("d_bn", 2)}
>
{{
    a_1x1 = Conv(features, a_kernel)
    {batch_norm("a_bn", "a_1x1")}
    a_relu = Relu(a_bn)

    b_1x1 = Conv(features, b_kernel)
    {batch_norm("b_bn", "b_1x1")}
    b_relu = Relu(b_bn)
    b_3x3 = Conv<pads = [1, 1, 1, 1]>(b_relu, b_3x3_kernel, b_3x3_bias)
    b_3x3_relu = Relu(b_3x3)

    c_1x1 = Conv(features, c_kernel)
    {batch_norm("c_bn", "c_1x1")}
    c_relu = Relu(c_bn)
    c_5x5 = Conv<pads = [2, 2, 2, 2]>(c_relu, c_5x5_kernel, c_5x5_bias)
    c_5x5_relu = Relu(c_5x5)

    d_pool = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(features)
    d_1x1 = Conv(d_pool, d_kernel)
    {batch_norm("d_bn", "d_1x1")}
    d_relu = Relu(d_bn)

    mixed = Concat<axis = 1>(a_relu, b_3x3_relu, c_5x5_relu, d_relu)
}}
"""

REPVGG_BLOCK = f"""
<ir_version: 8, opset_import: ["" : 17],
 doc_string: "A RepVGG block whose three branches collapse into a single 3x3 convolution.">
repvgg_block (float[batch,8,12,12] features) => (float[batch,8,12,12] activated)
<
    float[8,8,3,3] conv_3x3_kernel, {norm_weights("bn_3x3", 8)},
    float[8,8,1,1] conv_1x1_kernel, {norm_weights("bn_1x1", 8)}
>
{{
    conv_3x3 = Conv<pads = [1, 1, 1, 1]>(features, conv_3x3_kernel)
    {batch_norm("bn_3x3", "conv_3x3")}
    conv_1x1 = Conv(features, conv_1x1_kernel)
    {batch_norm("bn_1x1", "conv_1x1")}
    shortcut = Identity(features)
    both_convs = Add(bn_3x3, bn_1x1)
    all_branches = Add(both_convs, shortcut)
    activated = Relu(all_branches)
}}
"""

CHANNELS_LAST = """
<ir_version: 8, opset_import: ["" : 17],
 doc_string: "A conversion from TensorFlow whose Transposes must move before they can cancel.">
channels_last (float[batch,12,10,3] image) => (float[batch,6] pooled)
<
    float[8,3,3,3] stem_kernel, float[8] stem_bias,
    float[4,8,1,1] left_kernel, float[5,8,3,3] right_kernel,
    float[6,9,1,1] head_kernel, float[6] head_bias
>
{
    stem_nchw = Transpose<perm = [0, 3, 1, 2]>(image)
    stem_conv = Conv<pads = [1, 1, 1, 1]>(stem_nchw, stem_kernel)
    stem_nhwc = Transpose<perm = [0, 2, 3, 1]>(stem_conv)
    stem_biased = Add(stem_nhwc, stem_bias)
    stem_relu = Relu(stem_biased)

    left_nchw = Transpose<perm = [0, 3, 1, 2]>(stem_relu)
    left_conv = Conv(left_nchw, left_kernel)
    left_nhwc = Transpose<perm = [0, 2, 3, 1]>(left_conv)
    left_relu = Relu(left_nhwc)

    right_nchw = Transpose<perm = [0, 3, 1, 2]>(stem_relu)
    right_conv = Conv<pads = [1, 1, 1, 1]>(right_nchw, right_kernel)
    right_nhwc = Transpose<perm = [0, 2, 3, 1]>(right_conv)
    right_relu = Relu(right_nhwc)

    joined = Concat<axis = 3>(left_relu, right_relu)
    head_nchw = Transpose<perm = [0, 3, 1, 2]>(joined)
    head_conv = Conv(head_nchw, head_kernel)
    head_nhwc = Transpose<perm = [0, 2, 3, 1]>(head_conv)
    head_biased = Add(head_nhwc, head_bias)
    pooled = ReduceMean<axes = [1, 2], keepdims = 0>(head_biased)
}
"""

TRANSFORMER_LAYER = f"""
<ir_version: 9, opset_import: ["" : 20],
 doc_string: "A transformer layer with computed shapes, and layer norm and GELU spelled out.">
transformer_layer (float[batch,sequence,16] tokens) => (float[batch,sequence,16] encoded)
<
    int64 index_0 = {{0}}, int64 index_1 = {{1}},
    int64[1] first_axis = {{0}}, int64[1] last_axis = {{-1}},
    int64[1] heads = {{2}}, int64[1] head_size = {{8}}, int64[1] width = {{16}},
    float half = {{0.5}}, float one = {{1}}, float two = {{2}}, float epsilon = {{0.00001}},
    float sqrt_2 = {{1.41421356}}, float sqrt_head_size = {{2.82842712}},
    float[16] norm1_gamma, float[16] norm1_beta, float[16] norm2_gamma, float[16] norm2_beta,
    float[16,16] q_weight, float[16,16] k_weight, float[16,16] v_weight, float[16,16] out_weight,
    float[16,32] up_weight, float[32] up_bias, float[32,16] down_weight, float[16] down_bias
>
{{
    {layer_norm("norm1", "tokens")}

    shape_for_batch = Shape(norm1)
    batch_size = Gather(shape_for_batch, index_0)
    batch_dim = Unsqueeze(batch_size, first_axis)
    shape_for_length = Shape(norm1)
    length = Gather(shape_for_length, index_1)
    length_dim = Unsqueeze(length, first_axis)
    split_shape = Concat<axis = 0>(batch_dim, length_dim, heads, head_size)

    q = MatMul(norm1, q_weight)
    q_split = Reshape(q, split_shape)
    q_heads = Transpose<perm = [0, 2, 1, 3]>(q_split)
    k = MatMul(norm1, k_weight)
    k_split = Reshape(k, split_shape)
    k_heads = Transpose<perm = [0, 2, 1, 3]>(k_split)
    k_transposed = Transpose<perm = [0, 1, 3, 2]>(k_heads)
    v = MatMul(norm1, v_weight)
    v_split = Reshape(v, split_shape)
    v_heads = Transpose<perm = [0, 2, 1, 3]>(v_split)

    scores = MatMul(q_heads, k_transposed)
    scaled_scores = Div(scores, sqrt_head_size)
    attention = Softmax<axis = -1>(scaled_scores)
    context_heads = MatMul(attention, v_heads)
    context_split = Transpose<perm = [0, 2, 1, 3]>(context_heads)
    merged_shape = Concat<axis = 0>(batch_dim, length_dim, width)
    context = Reshape(context_split, merged_shape)
    projected = MatMul(context, out_weight)
    attended = Add(tokens, projected)

    {layer_norm("norm2", "attended")}

    up = MatMul(norm2, up_weight)
    up_biased = Add(up, up_bias)
    gelu_scaled = Div(up_biased, sqrt_2)
    gelu_erf = Erf(gelu_scaled)
    gelu_gate = Add(gelu_erf, one)
    gelu_gated = Mul(up_biased, gelu_gate)
    gelu = Mul(gelu_gated, half)
    down = MatMul(gelu, down_weight)
    down_biased = Add(down, down_bias)
    encoded = Add(attended, down_biased)
}}
"""

IF_BRANCHES = f"""
<ir_version: 8, opset_import: ["" : 17],
 doc_string: "An If with rewrites in both branches, which read values from the outer graph.">
if_branches (float[batch,3,8,8] image, bool refine) => (float[batch,4,1,1] pooled)
<
    int64[8] one_pixel = {{0, 0, 1, 1, 0, 0, 1, 1}}, float one = {{1}},
    float[4,3,1,1] stem_kernel,
    float[4,4,3,3] fine_kernel, {norm_weights("fine_bn", 4)},
    float[4,4,1,1] quick_kernel, float[4,1,1] quick_bias
>
{{
    stem_conv = Conv(image, stem_kernel)
    stem_relu = Relu(stem_conv)
    chosen = If(refine) <
        then_branch = fine () => (float[batch,4,8,8] fine_residual) {{
            fine_pad = Pad(stem_relu, one_pixel)
            fine_conv = Conv(fine_pad, fine_kernel)
            {batch_norm("fine_bn", "fine_conv")}
            fine_residual = Add(fine_bn, stem_relu)
        }},
        else_branch = quick () => (float[batch,4,8,8] quick_relu) {{
            quick_nhwc = Transpose<perm = [0, 2, 3, 1]>(stem_relu)
            quick_nchw = Transpose<perm = [0, 3, 1, 2]>(quick_nhwc)
            quick_conv = Conv(quick_nchw, quick_kernel)
            quick_biased = Add(quick_conv, quick_bias)
            quick_scaled = Mul(quick_biased, one)
            quick_relu = Relu(quick_scaled)
        }}
    >
    pooled = GlobalAveragePool(chosen)
}}
"""

LOOP_BODY = """
<ir_version: 8, opset_import: ["" : 17],
 doc_string: "A recurrent cell in a Loop, whose body repeats needless work on every turn.">
loop_body (float[batch,6] signal) => (float[batch,8] last_state, float[4,batch,8] all_states)
<
    int64 turns = {4}, bool always = {1}, float one = {1},
    float[6,8] input_weight, float[8,8] state_weight, float[8] state_bias
>
{
    drive = MatMul(signal, input_weight)
    first_state = Tanh(drive)
    last_state, all_states = Loop(turns, always, first_state) <
        body = cell (int64 turn, bool running, float[batch,8] state)
            => (bool still_running, float[batch,8] next_state, float[batch,8] logged_state)
        {
            state_columns = Transpose<perm = [1, 0]>(state)
            state_rows = Transpose<perm = [1, 0]>(state_columns)
            flipped_weight = Transpose<perm = [1, 0]>(state_weight)
            recurrent = MatMul(state_rows, flipped_weight)
            biased = Add(recurrent, state_bias)
            scaled = Mul(biased, one)
            driven = Add(scaled, drive)
            next_state = Tanh(driven)
            logged_state = Identity(next_state)
            still_running = Identity(running)
        }
    >
}
"""

TEXTS = {
    "resnet_block": RESNET_BLOCK,
    "inception_block": INCEPTION_BLOCK,
    "repvgg_block": REPVGG_BLOCK,
    "channels_last": CHANNELS_LAST,
    "transformer_layer": TRANSFORMER_LAYER,
    "if_branches": IF_BRANCHES,
    "loop_body": LOOP_BODY,
}


def seeded_weight(name: str, shape: list[int]) -> NDArray[np.float32]:
    """Return numbers that keep activations near unit scale, short enough to read."""
    match name.rpartition("_")[2]:
        case "kernel":
            centre, spread = 0.0, math.sqrt(3 / math.prod(shape[1:]))
        case "weight":
            centre, spread = 0.0, math.sqrt(3 / shape[0])
        case "gamma" | "var":
            centre, spread = 1.0, 0.5
        case "bias" | "beta" | "mean":
            centre, spread = 0.0, 0.3
        case _:
            raise ValueError(f"the name {name} does not say what kind of weight it is")
    # Unlike default_rng, RandomState gives the same numbers in every numpy release.
    rng = np.random.RandomState(zlib.crc32(name.encode()))
    return rng.uniform(centre - spread, centre + spread, shape).round(3).astype(np.float32)


def name_nodes(graph: onnx.GraphProto) -> None:
    for node in graph.node:
        node.name = node.output[0]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                name_nodes(attribute.g)


def build(name: str) -> onnx.ModelProto:
    model = onnx.parser.parse_model(TEXTS[name])
    model.producer_name = "onnxstep"
    graph = model.graph
    for weight in graph.value_info:
        shape = [dim.dim_value for dim in weight.type.tensor_type.shape.dim]
        values = seeded_weight(weight.name, shape)
        graph.initializer.append(onnx.numpy_helper.from_array(values, weight.name))
    del graph.value_info[:]
    name_nodes(graph)
    onnx.checker.check_model(model, full_check=True)
    return model


def with_outlier() -> onnx.ModelProto:
    """The transformer layer, in which one element of the last weight matrix is far too large.

    The others get a mild peak, as trained ones have. Else int8 saturates on older processors.
    """
    model = build("transformer_layer")
    for weight in (each for each in model.graph.initializer if len(each.dims) == 2):
        values = onnx.numpy_helper.to_array(weight).copy()
        values[0, 0] = 80 if weight.name == "down_weight" else 2 * np.abs(values).max()
        weight.CopyFrom(onnx.numpy_helper.from_array(values, weight.name))
    return model


def main() -> None:
    onnx.save(with_outlier(), PAIRS["int8_outlier"].a)
    for name, path in SAMPLES.items():
        onnx.save(build(name), path)
        print(f"{path.name}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
