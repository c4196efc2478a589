"""Parallel branches become one wider op. Each rule leaves fewer computing ops, so runs end."""

from rules.combine.batches import batch_following_ops, batch_parallel_ops
from rules.combine.parallel import (
    combine_parallel_convs,
    combine_parallel_gemms,
    combine_parallel_matmuls,
)
from rules.combine.sums import absorb_conv_shortcut, merge_summed_convs

__all__ = [
    "absorb_conv_shortcut",
    "batch_following_ops",
    "batch_parallel_ops",
    "combine_parallel_convs",
    "combine_parallel_gemms",
    "combine_parallel_matmuls",
    "merge_summed_convs",
]
