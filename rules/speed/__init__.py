"""Forms that may take more nodes and less time. `--fastest` keeps those that pay."""
