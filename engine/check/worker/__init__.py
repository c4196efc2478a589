"""Checking the steps of a run in another process."""
