"""Validation of an analysis, and its expansion into jobs."""
