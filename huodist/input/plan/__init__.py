"""What to read: the options, the column of each role, and the conditions."""
