"""The expected mean of the participants' ML estimates, by simulation. It measures their bias."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from mpt_nb.branches.common.mle import compute_mle
from mpt_nb.models.model import Model
from mpt_nb.stats import multinomial

_REPLICATION_COUNT = 40  # per participant, within the following bounds on the total
_MIN_DATA_SETS, _MAX_DATA_SETS = 1000, 100_000
_START_COUNT = 9
# The residuals of each tree sum to 0, so their regression must discard zero singular values.
_SINGULAR_VALUE_CUTOFF = 1e-9


class ExpectedEstimates(NamedTuple):
    generating: Float[np.ndarray, " parameter"]  # the values from which the data were simulated
    expected: Float[np.ndarray, " parameter"]  # the mean of the identified estimates


def simulate_expected_estimates(
    model: Model, counts: Int[np.ndarray, "participant category"]
) -> ExpectedEstimates:
    """Simulate participants from the fit to the summed `counts`, and average their estimates.

    The simulated participants have the trial counts of the observed ones, and their unidentified
    estimates are excluded in the same way. The random seed is fixed.
    """
    pooled_mle = compute_mle(model, counts.sum(axis=0, keepdims=True), lambda _: None)
    data_set_count = int(np.clip(_REPLICATION_COUNT * len(counts), _MIN_DATA_SETS, _MAX_DATA_SETS))
    tiled_counts = np.tile(counts, (math.ceil(data_set_count / len(counts)), 1))
    pooled_probabilities = np.broadcast_to(pooled_mle.category_probabilities, tiled_counts.shape)
    rng = np.random.default_rng(0)
    samples = multinomial.sample_counts(model, tiled_counts, pooled_probabilities, rng)
    mle = compute_mle(model, samples, lambda _: None, start_count=_START_COUNT)

    # The counts are control variates: under these weights their mean is its expectation, which
    # removes the Monte Carlo error of each estimate's linear part.
    residuals = (
        samples - multinomial.count_trials_per_tree(model, tiled_counts) * pooled_probabilities
    )
    coefficients = np.linalg.lstsq(residuals, np.ones(len(residuals)), _SINGULAR_VALUE_CUTOFF)[0]
    weights = (1 - residuals @ coefficients) * mle.identified
    with np.errstate(invalid="ignore"):
        expected = (weights * mle.theta).sum(axis=1) / weights.sum(axis=1)
    return ExpectedEstimates(pooled_mle.theta[:, 0], expected)
