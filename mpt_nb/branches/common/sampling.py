"""MCMC sampling of a request's posterior, jointly or by independent within-subject levels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mpt_nb.branches.base import FitRequest
from mpt_nb.inference.mcmc.chains import SamplingTarget
from mpt_nb.inference.mcmc.convergence import DrawsByChain
from mpt_nb.inference.mcmc.sampler import SamplerOutput, sample_until_converged
from mpt_nb.models.decomposition import split_independent_parts

SAMPLING_PROGRESS_FRACTION = 0.85  # the predictive checks make up the rest of a fit's progress


class SamplingResult(NamedTuple):
    draws: SamplerOutput
    site_draws: dict[
        str, DrawsByChain
    ]  # the population's parameters by NumPyro site, without padding


def sample_target(request: FitRequest, target: SamplingTarget) -> SamplerOutput:
    """Sample `target` until its group estimates reach the ESS of `request.effort`."""

    def report_progress(fraction: float) -> None:
        request.on_progress(SAMPLING_PROGRESS_FRACTION * fraction)

    return sample_until_converged(target, request.effort.ess, request.rng, report_progress)


def sample_by_level(
    request: FitRequest, sampler: Callable[[FitRequest], SamplingResult]
) -> SamplingResult:
    """Call `sampler` for each independent within-subject level, and merge the results.

    A level that mixes slowly then does not delay the others. The parameters must be independent
    under the prior, and each site must have one entry per parameter. A model with order
    restrictions, or whose levels share a parameter, is sampled jointly.
    """
    parts = split_independent_parts(request.model)
    if len(parts) == 1 or request.model.order:
        return sampler(request)
    results = []
    for part_index, (submodel, rows, categories) in enumerate(parts):

        def report_progress(fraction: float, completed_count: int = part_index) -> None:
            request.on_progress(
                (SAMPLING_PROGRESS_FRACTION * completed_count + fraction) / len(parts)
            )

        rows_by_parameter = dict(zip(submodel.parameters, rows, strict=True))
        level_request = replace(
            request,
            model=submodel,
            counts=request.counts[:, categories],
            priors=request.priors.of_part(request.model, rows_by_parameter),
            on_progress=report_progress,
        )
        results.append(sampler(level_request))
    return _merge_levels(
        results, np.argsort([row for part in parts for row in part.parameter_indices])
    )


def _merge_levels(results: Sequence[SamplingResult], row_order: np.ndarray) -> SamplingResult:
    """Concatenate `results` along the parameter axis, and permute that axis by `row_order`."""

    def concatenate_draws(arrays: Sequence[np.ndarray]) -> np.ndarray:
        # Shorter chains repeat some draws, which does not change their effective sample size.
        max_length = max(array.shape[-1] for array in arrays)
        stretched_arrays = [
            array[..., np.arange(max_length) * array.shape[-1] // max_length] for array in arrays
        ]
        return np.concatenate(stretched_arrays)[row_order]

    level_draws = [result.draws for result in results]
    merged_draws = SamplerOutput(
        estimates=concatenate_draws([draws.estimates for draws in level_draws]),
        global_values=np.empty((0, 0, 0)),
        log_odds=concatenate_draws([draws.log_odds for draws in level_draws]),
        ess=np.concatenate([draws.ess for draws in level_draws])[row_order],
        rhat=max(draws.rhat for draws in level_draws),
        divergences=sum(draws.divergences for draws in level_draws),
        convergence_message="; ".join(
            draws.convergence_message for draws in level_draws if draws.convergence_message
        ),
    )
    site_draws = {
        name: concatenate_draws([result.site_draws[name] for result in results])
        for name in results[0].site_draws
    }
    return SamplingResult(merged_draws, site_draws)
