"""From files and data frames to `Transactions`. Start with `reading.py`."""
