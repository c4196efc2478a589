"""Lessons and exercises: their files, and playing them on a stepper."""
