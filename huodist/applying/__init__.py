"""Applying given patterns or rules to transactions: `evaluate`, `recommend` and `match`."""
