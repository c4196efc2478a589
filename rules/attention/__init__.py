"""An attention is fused from the inside out: its core first, and then one neighbour a step."""
