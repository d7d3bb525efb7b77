"""What helps a user to choose thresholds: `describe`, and the hints after a search."""
