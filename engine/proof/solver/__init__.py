"""What runs in the solver's worker. Begin with `meanings.py`, the table of what ops compute."""
