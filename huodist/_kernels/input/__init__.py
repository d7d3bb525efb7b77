"""Parsing text, grouping lines into transactions, and generating them."""
