"""A reference sampler for the pooled posterior, independent of `mpt_nb.inference`."""

import numpy as np


def sample_pooled_posterior(model, counts, start, chain_count, sweep_count, rng):
    """Return draws of θ under uniform priors, with the parameter as the last axis.

    The Gibbs sampler augments the data with the latent count of each path.
    """
    paths, theta, draws = model.paths, np.tile(start, (chain_count, 1)), []
    successes, failures = paths.successes.astype(float), paths.failures.astype(float)
    for sweep in range(sweep_count):
        path_probabilities = paths.constant * np.exp(
            np.log(theta) @ successes.T + np.log1p(-theta) @ failures.T
        )
        path_counts = np.empty_like(path_probabilities)
        for category, count in enumerate(counts):
            weights = path_probabilities[:, paths.category == category]
            path_counts[:, paths.category == category] = rng.multinomial(
                count, weights / weights.sum(1)[:, None]
            )
        theta = rng.beta(1 + path_counts @ successes, 1 + path_counts @ failures)
        if sweep > sweep_count / 5 and sweep % 20 == 0:
            draws.append(theta)
    return np.concatenate(draws)
