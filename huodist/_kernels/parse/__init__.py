"""Numbers and records from text."""
