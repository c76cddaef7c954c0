"""Validated response counts, and the operations on their participants and covariates."""
