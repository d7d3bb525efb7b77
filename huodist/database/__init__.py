"""Transactions as a summary and partitions. Only this package and the kernels index their arrays."""
