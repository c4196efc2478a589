"""What `--fastest` tries: forms of which neither is the faster on every machine and at every size.

Those that undo fusions come first, as they start a branch early and take the later steps again.
"""

from engine.costs import Choice
from rules.catalogue import RULES


def _choice(name: str, rules: str, spreads: bool = False) -> Choice:
    return Choice(name, [RULES[each] for each in rules.split()], spreads)


CHOICES = (
    _choice("Attention as its parts", "lower_attention"),
    _choice("RotaryEmbedding as its parts", "lower_rotary_embedding"),
    _choice("RMSNormalization as its parts", "lower_rms_norm"),
    _choice("Swish as its parts", "lower_swish"),
    _choice("HardSwish as its parts", "lower_hard_swish"),
    _choice("Gelu as its parts", "lower_gelu"),
    _choice("only the row that is used", "pick_row_first pick_query_first", spreads=True),
    _choice("queries projected in place of keys", "project_queries_not_keys"),
    _choice("sums kept out of layer norms", "keep_sum_out_of_norm"),
    _choice("scales and shifts as Convs", "scale_and_shift_as_conv"),
    _choice("parallel products as one", "combine_parallel_matmuls combine_parallel_gemms"),
    _choice("parallel Convs as one", "combine_parallel_convs"),
    _choice("summed Convs as one", "merge_summed_convs absorb_conv_shortcut"),
    _choice("1-D Convs as 2-D", "conv_1d_as_2d"),
    _choice("parallel ops as a batch", "batch_parallel_ops batch_following_ops"),
    _choice("products as Convs", "product_as_conv"),
)
