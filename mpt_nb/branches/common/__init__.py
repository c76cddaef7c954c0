"""Estimation code that several branches use. `mle` and `bootstrap` also serve `analysis`."""
