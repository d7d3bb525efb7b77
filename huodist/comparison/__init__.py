"""`compare`: which patterns differ between segments or periods. `steps.py` reads as the whole of it."""
