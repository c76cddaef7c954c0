"""Access to the posterior draws of the participants' parameters."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from mpt_nb.branches.base import FitResult
from mpt_nb.results.jobs import Job
from mpt_nb.results.results import Results


def iter_fits_with_theta_draws(results: Results) -> Iterator[tuple[Job, FitResult]]:
    """Yield the Bayesian fits whose draws determine θ in every trial.

    Fits with item effects are skipped, since the draws of those effects are not stored.
    """
    for job, fit in results.fits.items():
        if fit.draws and "items" not in job.branch.capabilities:
            yield job, fit


def get_theta_draws(
    fit: FitResult, max_draws: int
) -> Float[np.ndarray, "parameter draw participant"]:
    """Return at most `max_draws` evenly spaced draws of θ from the concatenated chains.

    With complete pooling, the participant axis has length 1.
    """
    if "participants" in fit.draws:
        draws = fit.draws["participants"]["theta"].values
    else:
        draws = fit.draws["posterior"]["estimate"].values[:, :, None]
    draws = draws.reshape(-1, *draws.shape[2:])
    draw_indices = np.linspace(0, len(draws) - 1, min(max_draws, len(draws))).astype(int)
    return draws[draw_indices].transpose(2, 0, 1)
