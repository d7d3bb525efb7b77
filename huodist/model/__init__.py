"""The small values that travel through a run, and the tables of options and measures."""
