"""The one run, from an input to rows that are counted, collected or written to a folder. Start with `run.py`."""
