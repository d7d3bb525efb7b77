"""The measures of given patterns."""
