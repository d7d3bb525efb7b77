"""The one run, from an analysis and its input to rows that are counted, collected or written to a folder."""
