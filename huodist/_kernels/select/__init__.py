"""Sorting patterns, and choosing among them."""
