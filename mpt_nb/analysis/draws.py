"""Tables of prior and posterior draws of the group estimates, and of population densities."""

from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd

from mpt_nb.errors import InputError
from mpt_nb.results.chunk_keys import PARAMETER_KEYS
from mpt_nb.results.results import Results, validate_results
from mpt_nb.results.table_builders import get_job_labels
from mpt_nb.utils.arguments import validate_choice

_PRIOR_DRAW_COUNT = 4000
_POPULATION_DRAW_COUNT = 100
_PARTICIPANTS_PER_POPULATION_DRAW = 500
_HISTOGRAM_BIN_COUNT = 25
_HISTOGRAM_RANGE_PADDING = 1e-9  # gives constant values a range of positive width


def group_draws(results: Results, branch: str, most: int = 1000) -> pd.DataFrame:
    """Return the draws of a Bayesian branch's group estimates, with a row per draw and parameter.

    Each chain is thinned to at most `most` draws. Chain 0 holds 4,000 draws from the prior.
    """
    validate_results(results)
    if not (isinstance(most, Integral) and most >= 1):
        raise InputError(f"`most` must be an integer >= 1, got {most!r}.")
    fits = {job: fit for job, fit in results.fits.items() if fit.draws}
    validate_choice(
        "Bayesian branch with draws", branch, dict.fromkeys(job.branch.name for job in fits)
    )
    chunks = []
    for job, fit in fits.items():
        if job.branch.name != branch:
            continue
        posterior_values = fit.draws["posterior"]["estimate"].values
        chain_count, draw_count = posterior_values.shape[:2]
        draw_indices = np.linspace(0, draw_count - 1, min(most, draw_count)).astype(int)
        request = replace(job.build_request(), truncates_prior=fit.has_truncated_prior)
        prior_values = job.module.sample_prior_estimates(request, _PRIOR_DRAW_COUNT)
        chain_column = np.append(
            np.zeros(_PRIOR_DRAW_COUNT), np.repeat(np.arange(chain_count) + 1, len(draw_indices))
        )
        draw_column = np.append(np.arange(_PRIOR_DRAW_COUNT), np.tile(draw_indices, chain_count))
        for condition in job.group.conditions:
            for row, key in job.map_parameter_keys(condition).items():
                values = np.append(
                    prior_values[row % len(prior_values)], posterior_values[:, draw_indices, row]
                )
                labels = {**get_job_labels(job), "condition": condition, PARAMETER_KEYS: [key]}
                chunks.append(
                    labels | {"chain": chain_column, "draw": draw_column, "value": values}
                )
    return results.build_table(
        chunks, ["branch", "condition", "parameter", "chain", "draw", "value"]
    )


def compute_population_densities(results: Results) -> pd.DataFrame:
    """Return each parameter's posterior predictive density for a new participant."""
    rng = np.random.default_rng(0)
    chunks = []
    for job, fit in results.fits.items():
        for condition, population in zip(job.group.conditions, fit.populations, strict=False):
            auxiliary_parameters = population.thin_draws(
                _POPULATION_DRAW_COUNT
            ).sample_participants(_PARTICIPANTS_PER_POPULATION_DRAW, rng)
            theta = job.group.model.order.to_parameters(auxiliary_parameters)
            for row, key in job.map_parameter_keys(condition).items():
                labels = {**get_job_labels(job), "condition": condition, PARAMETER_KEYS: [key]}
                chunks.append(labels | compute_histogram_density(theta[row % len(theta)].ravel()))
    return results.build_table(chunks, ["branch", "condition", "parameter", "x", "density"])


def compute_histogram_density(values: np.ndarray) -> dict[str, np.ndarray]:
    """Return the bin centres `x` and the `density` of a histogram over the range of `values`."""
    value_range = values.min(), values.max() + _HISTOGRAM_RANGE_PADDING
    density, edges = np.histogram(values, _HISTOGRAM_BIN_COUNT, value_range, density=True)
    return {"x": (edges[1:] + edges[:-1]) / 2, "density": density}
