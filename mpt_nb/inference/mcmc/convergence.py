"""Rank-normalized split R̂ and effective sample size (ESS) of Vehtari et al. (2021), vectorized.

The tests compare the results with ArviZ, which loops over the quantities. For the parameters of all
participants, that loop takes longer than sampling.
"""

import numpy as np
from jaxtyping import Float
from scipy import special

DrawsByChain = Float[np.ndarray, "quantity chain draw"]
PerQuantity = Float[np.ndarray, " quantity"]

CHAIN_COUNT = 4
_MAX_QUANTITIES_PER_CHUNK = 64  # bounds the memory


def compute_rhat(draws: DrawsByChain) -> PerQuantity:
    """Return the larger of the rank-normalized split R̂ and its folded version, per quantity."""
    from numpyro.diagnostics import (
        gelman_rubin,  # it imports JAX, which `compute_mcse` does not need
    )

    if len(draws) > _MAX_QUANTITIES_PER_CHUNK:
        return np.concatenate([compute_rhat(part) for part in np.array_split(draws, 2)])
    halves = _split_chains(draws)
    sorted_draws = np.sort(halves.reshape(len(halves), -1))
    median = (
        sorted_draws[:, sorted_draws.shape[1] // 2 - 1]
        + sorted_draws[:, sorted_draws.shape[1] // 2]
    ) / 2
    bulk_and_folded = halves, np.abs(halves - median[:, None, None])
    return np.maximum(
        *(gelman_rubin(_rank_normalize(part).transpose(1, 2, 0)) for part in bulk_and_folded)
    )


def compute_bulk_ess(draws: DrawsByChain) -> PerQuantity:
    """Return the ESS of the rank-normalized split chains, per quantity."""
    return _estimate_ess(_rank_normalize(_split_chains(draws)))


def compute_mcse(draws: DrawsByChain) -> PerQuantity:
    """Return the Monte Carlo standard error of each quantity's mean."""
    return draws.std(axis=(1, 2), ddof=1) / np.sqrt(_estimate_ess(_split_chains(draws)))


def _split_chains(draws: DrawsByChain) -> DrawsByChain:
    half = draws.shape[-1] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


def _rank_normalize(draws: DrawsByChain) -> DrawsByChain:
    """Return the normal scores (Blom, 1958) of the ranks over all chains, averaging tied ranks."""
    draw_count = draws[0].size
    order = np.argsort(draws.reshape(-1, draw_count))
    order = (order + draw_count * np.arange(len(draws))[:, None]).ravel()
    ordered = draws.ravel()[order]
    is_new_value = np.append(True, ordered[1:] != ordered[:-1])
    is_new_value[::draw_count] = True
    tie_starts = np.flatnonzero(is_new_value)
    tie_counts = np.diff(tie_starts, append=len(order))
    scores_by_doubled_rank = special.ndtri(
        (np.arange(2, 2 * draw_count + 1) / 2 - 3 / 8) / (draw_count + 1 / 4)
    )
    scores = np.empty(draws.size)
    scores[order] = np.repeat(
        scores_by_doubled_rank[2 * (tie_starts % draw_count) + tie_counts - 1], tie_counts
    )
    return scores.reshape(draws.shape)


def _estimate_ess(draws: DrawsByChain) -> PerQuantity:
    """Return the ESS by the initial monotone sequence estimator (Geyer, 1992)."""
    total_draws, chain_length = draws[0].size, draws.shape[-1]
    means = draws.mean(axis=-1, keepdims=True)
    power_spectrum = np.abs(np.fft.rfft(draws - means, 1 << (2 * chain_length).bit_length())) ** 2
    covariance = (
        np.fft.irfft(power_spectrum.mean(axis=1))[:, : (chain_length - 1) // 2 * 2] / chain_length
    )
    within_variance = covariance[:, :1] * chain_length / (chain_length - 1)
    pooled_variance = covariance[:, :1] + means.var(axis=1, ddof=1)
    correlation = 1 - (within_variance - covariance) / np.where(
        pooled_variance > 0, pooled_variance, np.nan
    )
    correlation[:, 0] = 1
    pair_sums = correlation[:, ::2] + correlation[:, 1::2]
    is_included = np.logical_and.accumulate(pair_sums > 0, axis=1)
    is_included[:, -1] = False
    next_correlation = correlation[np.arange(len(draws)), 2 * is_included.sum(axis=1)]
    autocorrelation_time = (
        2 * (np.minimum.accumulate(pair_sums, axis=1) * is_included).sum(axis=1) - 1
    )
    return total_draws / np.maximum(
        autocorrelation_time + np.maximum(next_correlation, 0), 1 / np.log10(total_draws)
    )
