"""The tables, the stored draws and the `FitResult` of the Bayesian branches."""

import math
from collections.abc import Mapping
from typing import NamedTuple, TypedDict

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from mpt_nb.branches.base import (
    FitRequest,
    FitResult,
    PosteriorVariable,
    build_frequencies_table,
    build_individuals_table,
)
from mpt_nb.branches.common.sampling import SAMPLING_PROGRESS_FRACTION
from mpt_nb.branches.table_schemas import TableChunk
from mpt_nb.inference.mcmc.convergence import CHAIN_COUNT, DrawsByChain, compute_mcse
from mpt_nb.inference.mcmc.sampler import SamplerOutput
from mpt_nb.stats.estimates import PosteriorEstimates, compute_quantiles, summarize_draws
from mpt_nb.stats.predictive import T1_PEARSON, run_predictive_checks

_PARTICIPANTS_PER_CHUNK = 32
_CHECKED_DRAWS_PER_ESS = 2  # the predictive checks use this multiple of the requested ESS
# The participants' draws in a result are thinned to this many values in total, but not below the
# following number of draws per chain.
_MAX_STORED_VALUES, _MIN_STORED_DRAWS = 2**22, 100
_MIN_THETA, _MAX_THETA = 1e-300, 1 - 1e-16  # the range in which a logit is finite


class ObservationUnits(NamedTuple):
    """Rows of counts that each have a separate θ, for the posterior predictive checks.

    Attributes:
        participant_offsets: The index of each participant's first unit. None if each participant
            is one unit.
    """

    counts: Float[np.ndarray, "unit category"]
    log_odds: Float[np.ndarray, "parameter draw unit"]
    participant_offsets: Int[np.ndarray, " participant"] | None = None


class DiagnosticFields(TypedDict):
    """The fields of `FitResult` that describe the sampler's convergence."""

    converged: bool
    rhat: float
    ess: float
    divergences: float
    message: str


def get_diagnostic_fields(draws: SamplerOutput) -> DiagnosticFields:
    return DiagnosticFields(
        converged=not draws.convergence_message,
        rhat=draws.rhat,
        ess=float(draws.ess.min()),
        divergences=draws.divergences,
        message=f"Not converged at the cap on draws: {draws.convergence_message}."
        if draws.convergence_message
        else "",
    )


def compute_finite_log_odds(theta: np.ndarray) -> np.ndarray:
    """Return logit(`theta`), clipped so that 0 and 1 give finite values."""
    return special.logit(theta.clip(_MIN_THETA, _MAX_THETA))


def build_posterior_estimates(draws: np.ndarray) -> PosteriorEstimates:
    """Return estimates from `draws` with the axes (parameter, chain, draw) or (parameter, draw).

    In the second form, the chains must be concatenated.
    """
    return PosteriorEstimates(
        draws.reshape(len(draws), -1), compute_mcse(draws.reshape(len(draws), CHAIN_COUNT, -1))
    )


def build_variable(draws: np.ndarray, *dims: str) -> PosteriorVariable:
    """Return a variable from `draws` with the axes `dims`, followed by the chains' draws."""
    chain_draws = draws.reshape(*draws.shape[: len(dims)], CHAIN_COUNT, -1)
    return PosteriorVariable(dims, np.moveaxis(chain_draws, (-2, -1), (0, 1)))


def build_parameter_variables(
    draws_by_name: Mapping[str, DrawsByChain],
) -> dict[str, PosteriorVariable]:
    """Return a variable with the dimension `parameter` for each array in `draws_by_name`."""
    return {name: build_variable(draws, "parameter") for name, draws in draws_by_name.items()}


def build_posterior_result(
    request: FitRequest, draws: SamplerOutput, units: ObservationUnits | None = None
) -> FitResult:
    """Run the posterior predictive checks, and return the tables of every Bayesian branch.

    Under order restrictions, `draws.log_odds` is converted in place from the auxiliary parameters
    to the model's. The checks use `units`, which default to the participants.
    """
    if transform := request.model.order:
        for participant_draws in draws.log_odds.swapaxes(0, 1):
            theta = transform.to_parameters(special.expit(participant_draws.astype(float)))
            participant_draws[:] = compute_finite_log_odds(theta)
    log_odds = draws.log_odds.reshape(*draws.log_odds.shape[:2], -1)
    if units is None:
        draw_count = log_odds.shape[-1]
        checked_count = min(draw_count, _CHECKED_DRAWS_PER_ESS * request.effort.ess)
        draw_indices = np.linspace(0, draw_count - 1, checked_count).astype(int)
        units = ObservationUnits(request.counts, log_odds.mT[:, draw_indices])

    def report_progress(fraction: float) -> None:
        request.on_progress(
            SAMPLING_PROGRESS_FRACTION + (1 - SAMPLING_PROGRESS_FRACTION) * fraction
        )

    group_checks, participant_check, replicated_totals = run_predictive_checks(
        request.model,
        units.counts,
        units.log_odds,
        units.participant_offsets,
        request.rng,
        report_progress,
    )
    predicted = summarize_draws(replicated_totals.T, request.level)
    pearson_check = group_checks.pop(T1_PEARSON)
    statistic_values, p_values = np.transpose(list(group_checks.values()))
    stored_theta = _thin_participant_draws(draws.log_odds)
    return FitResult(
        build_posterior_estimates(draws.estimates),
        {
            "fit": {"statistic": list(group_checks), "value": statistic_values, "p": p_values},
            T1_PEARSON: pearson_check._asdict(),
            "frequencies": {
                **build_frequencies_table(request, predicted["estimate"]),
                "lower": predicted["lower"],
                "upper": predicted["upper"],
            },
            "individuals": _summarize_participant_draws(request, log_odds),
            "individual_fit": {
                "participant": np.arange(len(request.counts)),
                "statistic": "T1",
                **participant_check._asdict(),
            },
        },
        draws={
            "posterior": build_parameter_variables({"estimate": draws.estimates}),
            "participants": {"theta": PosteriorVariable(("id", "parameter"), stored_theta)},
        },
        **get_diagnostic_fields(draws),
    )


def _thin_participant_draws(
    log_odds: Float[np.ndarray, "parameter participant chain draw"],
) -> Float[np.ndarray, "chain thinned participant parameter"]:
    """Return the draws of θ that a result stores."""
    step = min(
        math.ceil(log_odds.size / _MAX_STORED_VALUES), log_odds.shape[-1] // _MIN_STORED_DRAWS
    )
    return special.expit(log_odds[..., :: max(step, 1)].transpose(2, 3, 1, 0))


def _summarize_participant_draws(
    request: FitRequest, log_odds: Float[np.ndarray, "parameter participant draw"]
) -> TableChunk:
    """Return the table `individuals`."""
    summaries = []
    for start in range(0, log_odds.shape[1], _PARTICIPANTS_PER_CHUNK):
        theta = special.expit(log_odds[:, start : start + _PARTICIPANTS_PER_CHUNK].astype(float))
        median = compute_quantiles(theta, [0.5])[0]
        summaries.append({**summarize_draws(theta, request.level), "median": median})
    columns = {name: np.hstack([summary[name] for summary in summaries]) for name in summaries[0]}
    return {**build_individuals_table(request.model, columns), "identified": True}
