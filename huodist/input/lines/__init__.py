"""From a reader's rows to encoded lines."""
