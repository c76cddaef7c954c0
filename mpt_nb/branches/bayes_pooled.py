"""Bayesian estimation on the summed counts."""

from dataclasses import replace

from mpt_nb.branches.base import FitRequest, FitResult
from mpt_nb.branches.common.non_hierarchical import (
    fit_non_hierarchical,
    sample_non_hierarchical_prior,
)

sample_prior_estimates = sample_non_hierarchical_prior


def fit(request: FitRequest) -> FitResult:
    summed_counts = request.counts.sum(axis=0, keepdims=True)
    result = fit_non_hierarchical(replace(request, counts=summed_counts))
    # The summed counts are not a participant, so only the group's tables and draws are returned.
    return replace(
        result,
        tables={name: result.tables[name] for name in ("fit", "frequencies")},
        draws={"posterior": result.draws["posterior"]},
    )
