"""The widgets behind the "Why not?" and "What broke it?" panels."""
