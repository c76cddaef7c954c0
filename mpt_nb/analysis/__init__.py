"""Analyses that are derived from `Results` or that need several model fits."""
