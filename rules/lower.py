"""Composite ops, written with simpler ones."""
