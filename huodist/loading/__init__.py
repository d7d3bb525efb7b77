"""Results that come back: from a file, a folder or a data frame."""
