"""From paired values to checked changes, and their patches."""
