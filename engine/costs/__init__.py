"""Was it worth it? Estimated costs for every step, and measured latency on request."""
