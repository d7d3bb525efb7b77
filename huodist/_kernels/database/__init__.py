"""Passes over the transactions of one partition."""
