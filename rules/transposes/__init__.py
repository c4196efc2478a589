"""Transposes move down the graph until they meet, and then merge or cancel."""
