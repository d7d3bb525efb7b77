"""Association rules. Start with `miner.py`."""
