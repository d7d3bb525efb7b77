"""Applying a result to transactions: the offers of rules, and the matches of patterns."""
