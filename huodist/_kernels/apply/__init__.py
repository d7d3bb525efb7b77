"""Applying rules and patterns to transactions."""
