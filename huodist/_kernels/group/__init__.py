"""From lines to transactions."""
