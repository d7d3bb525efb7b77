"""Deriving rules, and hiding them."""
