"""The one run, from a request to rows that are counted, collected or written to a folder."""
