"""From encoded lines to transactions."""
