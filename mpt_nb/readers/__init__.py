"""Readers that convert data files and DataFrames to `Data`."""
