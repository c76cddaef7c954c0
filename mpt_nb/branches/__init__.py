"""The estimators of the multiverse. Each is a module of this package and an entry in `registry`.

A branch's module defines `fit(request: FitRequest) -> FitResult`. It is imported when the branch
first runs, so that the registry can be used without importing JAX. A Bayesian branch's module also
defines `sample_prior_estimates(request, draw_count)`, which returns draws of the group estimates
from the prior, with the axes (parameter, draw).
"""
