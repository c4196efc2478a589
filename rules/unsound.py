"""Rules that are wrong on purpose, for exercises."""
