"""From encoded lines to transactions, in memory or through the scratch space. Start with `assembly.py`."""
