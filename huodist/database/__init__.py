"""The transactions once they are read: their partitions, items, levels, segments and strata.

Start with `transactions.py`.
"""
