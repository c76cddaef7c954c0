"""Bias and interval coverage of pooled maximum likelihood under participant heterogeneity."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from scipy import special

from mpt_nb.errors import InputError
from mpt_nb.models.model import Model
from mpt_nb.simulation.generating_model import NumberOrMapping, People
from mpt_nb.simulation.simulate import ExperimentSimulator
from mpt_nb.stats.identifiability import check_identified
from mpt_nb.utils.arguments import ensure_list
from mpt_nb.utils.formatting import format_list
from mpt_nb.utils.process_state import lock_imports
from mpt_nb.utils.validation import validate_integer

_MAX_PARTICIPANTS = 10_000
_MAX_REPLICATIONS = 100_000
_UPPER_QUANTILE_LEVEL = 0.975  # of the 95% Wald interval


def pooling_bias(
    model: Model,
    parameters: NumberOrMapping,
    participants: int = 30,
    trials: NumberOrMapping = 40,
    sds: Iterable[float] = (0, 0.25, 0.5, 0.75, 1),
    correlations: Mapping[tuple[str, str], float] | None = None,
    replications: int = 500,
    seed: int = 1,
) -> pd.DataFrame:
    """Simulate the effect of heterogeneity on maximum likelihood estimates from summed counts.

    For each value in `sds`, participants are drawn from a latent-trait population (Klauer, 2010)
    whose probits have that standard deviation.

    Returns:
        A row per `sd` and parameter, with the true population `mean`, the average `estimate`,
        their difference `bias`, and the `coverage` of the mean by the 95% Wald interval.
    """
    validate_integer("participants", participants, 1, _MAX_PARTICIPANTS)
    validate_integer("replications", replications, 2, _MAX_REPLICATIONS)
    validate_integer("seed", seed, 0, 2**63)
    rng = np.random.default_rng(seed)
    tables = []
    for sd in ensure_list(sds):
        population = People("trait", sd, correlations or {})
        simulator = ExperimentSimulator(model, parameters, trials, population)
        check_identified(model)
        if len(simulator.generating_models) > 1:
            raise InputError(
                "`parameters` must hold the values of one condition, got the conditions "
                f"{format_list(simulator.generating_models)}."
            )
        [generating_model] = simulator.generating_models.values()
        summed_counts = simulator.simulate_summed_counts(participants, replications, rng)[:, 0]
        with lock_imports():
            from mpt_nb.branches.common.bootstrap import refit_with_covariance_factors
        theta, covariance_factors = refit_with_covariance_factors(model, summed_counts)
        true_mean = generating_model.population.compute_mean(model.order)[: len(theta)]
        se = np.linalg.norm(covariance_factors, axis=-1).T
        # A replication whose SE is NaN has no interval, and counts as not covering the mean.
        is_covered = np.abs(theta - true_mean) <= special.ndtri(_UPPER_QUANTILE_LEVEL) * se
        columns = {
            "sd": float(sd),
            "parameter": model.parameters,
            "mean": true_mean[:, 0],
            "estimate": theta.mean(axis=1),
            "bias": (theta - true_mean).mean(axis=1),
            "coverage": is_covered.mean(axis=1),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)
