"""Deriving, applying and hiding rules, and matching patterns."""
