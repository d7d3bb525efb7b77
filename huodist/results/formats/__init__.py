"""A module for each format of a result file."""
