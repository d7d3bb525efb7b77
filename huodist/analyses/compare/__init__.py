"""`compare`: which patterns differ between segments or periods. Start with `miner.py`."""
