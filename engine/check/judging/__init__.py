"""From evidence and a policy to a verdict."""
