"""Measuring given patterns and rules, the model of chance, and the filters that need those measures."""
