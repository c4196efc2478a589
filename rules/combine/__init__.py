"""Parallel branches become one wider op. Each rule leaves fewer computing ops, so runs end."""

# Rules are tried in this order: a wider MatMul is better than a batch of them.
# isort: off
from rules.combine.parallel import (
    combine_parallel_convs,
    combine_parallel_gemms,
    combine_parallel_matmuls,
)
from rules.combine.batches import batch_parallel_ops, batch_following_ops
from rules.combine.sums import merge_summed_convs, absorb_conv_shortcut

__all__ = [
    "absorb_conv_shortcut",
    "batch_following_ops",
    "batch_parallel_ops",
    "combine_parallel_convs",
    "combine_parallel_gemms",
    "combine_parallel_matmuls",
    "merge_summed_convs",
]
