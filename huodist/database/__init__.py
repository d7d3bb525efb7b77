"""Transactions: their partitions, their items and their segments."""
