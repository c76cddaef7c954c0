"""The bootstrap (Efron, 1979): maximum-likelihood refits of simulated data sets."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from mpt_nb.branches.base import FitRequest
from mpt_nb.branches.common.double_bootstrap import NullSamples
from mpt_nb.branches.common.mle import MLEResults
from mpt_nb.inference.optimization.multistart import (
    maximize_simulated_likelihoods,
    round_to_boundary,
)
from mpt_nb.likelihoods.model_arrays import (
    build_auxiliary_arrays,
    build_padded_arrays,
    to_batched_counts,
)
from mpt_nb.models.decomposition import split_independent_parts
from mpt_nb.models.model import Model
from mpt_nb.stats import multinomial
from mpt_nb.stats.estimates import SummaryColumns, compute_quantiles, summarize_draws
from mpt_nb.stats.information import compute_covariance_factors

_SAMPLES_PER_CHUNK = 2**15
# `max_interval_width` applies to the 95% percentile interval, whatever the requested level.
_WIDTH_QUANTILE_LEVELS = [0.025, 0.975]


class BootstrapResult(NamedTuple):
    columns: SummaryColumns  # of the table `individuals`, with the axes (parameter, participant)
    null_samples: NullSamples


def bootstrap_participants(
    request: FitRequest,
    mle: MLEResults,
    sampling_probabilities: Float[np.ndarray, "participant category"],
    sample_count: int,
    nested_count: int = 0,
) -> BootstrapResult:
    """Draw `sample_count` samples from each participant's `sampling_probabilities` and refit them.

    From each of the first `nested_count` refits, one second-level sample is drawn and refitted.
    The column `estimate` is `mle.theta`, and the SEs and intervals are those of the refits.
    """
    model, participant_count = request.model, len(request.counts)
    summaries, first_level, second_level = [], [], []
    chunk_size = max(1, _SAMPLES_PER_CHUNK // sample_count)
    for start in range(0, participant_count, chunk_size):
        request.on_progress(start / participant_count)
        chunk = slice(start, start + chunk_size)
        counts = request.counts[chunk, None]
        repeated_probabilities = np.repeat(
            sampling_probabilities[chunk, None], sample_count, axis=1
        )
        samples = multinomial.sample_counts(model, counts, repeated_probabilities, request.rng)
        theta, g2 = refit_samples(model, samples)
        lower, upper = compute_quantiles(theta, _WIDTH_QUANTILE_LEVELS)
        is_narrow = upper - lower < (request.options.max_interval_width or np.inf)
        summaries.append({**summarize_draws(theta, request.level), "identified": is_narrow})
        first_level.append(g2)
        if nested_count:
            refit_probabilities = multinomial.compute_category_probabilities(
                model, theta[..., :nested_count]
            )
            # A separate random stream keeps the first level independent of `nested_count`.
            [nested_rng] = request.rng.spawn(1)
            nested_samples = multinomial.sample_counts(
                model, counts, refit_probabilities, nested_rng
            )
            second_level.append(refit_samples(model, nested_samples)[1])
        else:
            second_level.append(g2[:, :0])

    columns = {name: np.hstack([summary[name] for summary in summaries]) for name in summaries[0]}
    columns |= {"estimate": mle.theta, "identified": columns["identified"] & mle.identified}
    return BootstrapResult(columns, NullSamples(np.vstack(first_level), np.vstack(second_level)))


def refit_samples(
    model: Model, samples: Int[np.ndarray, "participant sample category"]
) -> tuple[
    Float[np.ndarray, "parameter participant sample"], Float[np.ndarray, "participant sample"]
]:
    """Return the ML estimates and G² of each of the simulated `samples`.

    This is faster than `compute_mle`, because it uses fewer starting values and does not test
    identifiability. The samples of one participant should come from one distribution.
    """
    theta = np.empty((len(model.parameters), *samples.shape[:2]))
    g2 = np.zeros(samples.shape[:2])
    for submodel, rows, categories in split_independent_parts(model):
        theta[rows], submodel_g2 = _refit_unique_samples(submodel, samples[..., categories])
        g2 += submodel_g2
    return theta, g2


def refit_with_covariance_factors(
    model: Model, counts: Int[np.ndarray, "sample category"]
) -> tuple[Float[np.ndarray, "parameter sample"], Float[np.ndarray, "sample parameter direction"]]:
    """Return the ML estimates of each row of `counts`, and a factor F of their covariance F Fᵀ.

    The rows should be simulated from one distribution.
    """
    theta = refit_samples(model, counts[None])[0][:, 0]
    auxiliary = round_to_boundary(
        build_auxiliary_arrays(model), counts.T, model.order.to_auxiliary(theta)
    )
    return theta, compute_covariance_factors(model, counts, auxiliary, np.ones(theta.shape, bool))


def _refit_unique_samples(model: Model, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ML estimates and G² of `samples`, fitting each distinct row of counts once."""
    arrays = build_padded_arrays(model)
    rows = samples.reshape(-1, samples.shape[-1])
    # Sorting whole rows would take as long as fitting them, so they are compared by a 64-bit hash.
    hash_weights = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64)
    inverse, unique_hashes = pd.factorize(rows.astype(np.uint64) @ hash_weights)
    unique_indices = np.empty(len(unique_hashes), dtype=int)
    unique_indices[inverse] = np.arange(len(rows))
    unique_rows, participant_indices = rows[unique_indices], unique_indices // samples.shape[1]
    saturated_values = multinomial.compute_saturated_log_likelihood(model, unique_rows)
    optima = maximize_simulated_likelihoods(
        arrays, to_batched_counts(arrays, unique_rows), saturated_values, participant_indices
    )
    inverse = inverse.reshape(samples.shape[:2])
    g2 = np.maximum(2 * (saturated_values - optima.log_likelihood), 0)
    return model.order.to_parameters(optima.theta[: len(model.parameters)])[:, inverse], g2[inverse]
