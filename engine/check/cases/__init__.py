"""What a step is fed: its real operands, and probes."""
