"""From a reader's rows to encoded lines, each of which is one item in one transaction."""
