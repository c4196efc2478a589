"""Parallel branches become one wider op."""
