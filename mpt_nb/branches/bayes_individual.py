"""A separate posterior for each participant. The group estimate is the mean of the sample."""

from functools import reduce

import numpy as np

from mpt_nb.branches.base import FitRequest, FitResult
from mpt_nb.branches.common.non_hierarchical import (
    fit_non_hierarchical,
    sample_non_hierarchical_prior,
)
from mpt_nb.distributions.population_draws import ParameterDraws

_POOL_SIZE_FACTOR = 4


def fit(request: FitRequest) -> FitResult:
    return fit_non_hierarchical(request)


def sample_prior_estimates(request: FitRequest, draw_count: int) -> ParameterDraws:
    """Return draws of the participants' mean θ from the prior."""
    # Draws under an order restriction are expensive, so all participants resample one pool of them.
    pool = sample_non_hierarchical_prior(request, _POOL_SIZE_FACTOR * draw_count)
    participant_draws = (
        request.rng.choice(pool, draw_count, replace=False, axis=1) for _ in request.counts
    )
    return reduce(np.add, participant_draws) / len(request.counts)
