"""The other tools that can make B."""
