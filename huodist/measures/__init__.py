"""Measuring given patterns, and the filters that need those measures."""
