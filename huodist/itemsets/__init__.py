"""Mining patterns: the search, then the filters, then the rows."""
