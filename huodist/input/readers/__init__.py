"""A reader for each kind of file or frame. Each gives blocks of rows."""
