"""Composite ops, written with simpler ones, for targets that lack them."""
