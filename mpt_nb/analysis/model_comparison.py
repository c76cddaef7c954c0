"""Likelihood ratio tests and model selection, by maximum likelihood on summed counts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from jaxtyping import Int
from scipy import special

from mpt_nb.analysis.hypotheses import build_nested_comparisons, fit_pooled_model
from mpt_nb.data.dataset import Data
from mpt_nb.errors import InputError
from mpt_nb.models.conditions import group_conditions
from mpt_nb.models.model import Model
from mpt_nb.models.restrictions import RestrictionsLike
from mpt_nb.planning.validation import validate_fit_inputs
from mpt_nb.stats import multinomial
from mpt_nb.stats.complexity import compute_log_volume
from mpt_nb.stats.identifiability import compute_degrees_of_freedom
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import quote_value
from mpt_nb.utils.validation import validate_integer

_MAX_BOOTSTRAP_SAMPLES = 10**6


def likelihood_ratio_test(
    model: Model, data: Data, hypothesis: RestrictionsLike, samples: int = 1000, seed: int = 1
) -> pd.DataFrame:
    """Test `model` with `hypothesis` against `model` without it, by ΔG².

    The test assumes that the participants of a condition are homogeneous. If they are not,
    `contrast` on a hierarchical branch is more reliable.

    Args:
        hypothesis: One restriction or several: "a = u", "g = .5", "r[old] < r[young]", or an
            interaction as equal ratios, "c[old, 1] / c[old, 2] = c[young, 1] / c[young, 2]".
        samples: The number of parametric bootstrap samples. The bootstrap is the `method` for an
            order restriction and for a constant of 0 or 1. Otherwise `p` comes from the χ²
            distribution.

    Returns:
        A row with `value`, `df` and `p` per condition, or per group that `hypothesis` joins.
    """
    validate_fit_inputs(model, data)
    validate_integer("samples", samples, 1, _MAX_BOOTSTRAP_SAMPLES)
    validate_integer("seed", seed, 0, 2**63)
    summed_counts = _sum_counts_by_condition(data)
    rng = np.random.default_rng(seed)
    rows = []
    for comparison in build_nested_comparisons(model, data.between_design, hypothesis):
        counts = summed_counts[comparison.condition_indices]
        df = comparison.compute_df(summed_counts)
        [statistic], null_probabilities = comparison.compute_statistic(
            counts[None], use_all_starts=True
        )
        if comparison.has_chi_square_null:
            method, p = "χ²", multinomial.compute_chi_square_p(statistic, df)
        else:
            simulated_counts = multinomial.sample_counts(
                model, counts, np.repeat(null_probabilities, samples, axis=0), rng
            )
            simulated_statistics, _ = comparison.compute_statistic(
                simulated_counts, use_all_starts=False
            )
            method = "parametric bootstrap"
            p = multinomial.compute_bootstrap_p(statistic, simulated_statistics)
        condition = " + ".join(data.conditions[index] for index in comparison.condition_indices)
        rows.append((condition, statistic, df, p, method))
    return pd.DataFrame(rows, columns=["condition", "value", "df", "p", "method"])


def compare_models(models: Mapping[str, Model], data: Data) -> pd.DataFrame:
    """Return G², AIC, BIC and FIA of `models` for `data`, over all conditions. Lower is better.

        AIC = 2S − 2 log L     BIC = S log N − 2 log L
        FIA = (S/2) log(N/2π) + log ∫ √det I(θ) dθ − log L

    S is the number of free parameters and N the number of trials. log L has no multinomial
    constant. FIA (Rissanen, 1996) also accounts for order restrictions, and its integral has the
    Monte Carlo error `fia_se`. With fewer than `fia_minimum_n` trials, FIA can rank a model as
    less complex than a model nested in it (Heck, Moshagen & Erdfelder, 2014). `fia` is NaN for
    each model that this inversion would favour.
    """
    if not isinstance(models, Mapping):
        raise InputError(
            "`models` must be a dict of models by name, as in {'free': model, 'equal': "
            f"model.restrict('a = b')}}, got {type(models).__name__}."
        )
    if not models:
        raise InputError("`models` must have at least one model, got an empty dict.")
    rows = []
    for name, model in models.items():
        with add_error_context(f"The model {quote_value(name)}"):
            validate_fit_inputs(model, data)
        rows.append(_compute_fit_and_complexity(model, data))
    table = pd.DataFrame(rows, pd.Index(list(models), name="model")).reset_index()
    parameter_counts, log_likelihood = table["parameters"], table["log_likelihood"]
    log_volumes, trial_count = table["log_volume"], data.counts.sum()
    min_trial_counts = _compute_fia_min_trial_counts(
        parameter_counts.to_numpy(), log_volumes.to_numpy()
    )
    fia = parameter_counts / 2 * np.log(trial_count / (2 * np.pi)) + log_volumes - log_likelihood
    return table.drop(columns=["log_volume", "log_volume_se"]).assign(
        p=multinomial.compute_chi_square_p(table["G2"], table["df"]),
        aic=2 * parameter_counts - 2 * log_likelihood,
        bic=parameter_counts * np.log(trial_count) - 2 * log_likelihood,
        fia=fia.where(trial_count >= min_trial_counts),
        fia_se=table["log_volume_se"],
        fia_minimum_n=min_trial_counts.max(),
        n=trial_count,
    )


def _compute_fia_min_trial_counts(
    parameter_counts: np.ndarray, log_volumes: np.ndarray
) -> np.ndarray:
    """Return each model's lower-bound N (Heck, Moshagen & Erdfelder, 2014).

    With fewer trials, its FIA penalty is lower than that of some model with fewer parameters.
    """
    extra_parameters = np.subtract.outer(parameter_counts, parameter_counts)
    volume_deficits = -np.subtract.outer(log_volumes, log_volumes)
    with np.errstate(over="ignore"):
        pair_bounds = 2 * np.pi * np.exp(2 * volume_deficits / np.maximum(extra_parameters, 1))
    return np.ceil(np.where(extra_parameters > 0, pair_bounds, 0).max(axis=1))


def _compute_fit_and_complexity(model: Model, data: Data) -> dict[str, float]:
    """Return the fit statistics and FIA's log integral, summed over the groups of conditions."""
    summed_counts = _sum_counts_by_condition(data)
    group_terms = []
    for group in group_conditions(model, data.between_design):
        counts = summed_counts[[data.conditions.index(name) for name in group.conditions]]
        [g2], [category_probabilities] = fit_pooled_model(
            group.model, counts[None], use_all_starts=True
        )
        trial_proportions = (
            multinomial.count_trials_per_tree(model, counts).ravel() / summed_counts.sum()
        )
        log_integral, log_integral_se = compute_log_volume(group.model, trial_proportions)
        group_terms.append(
            {
                "parameters": len(group.model.parameters),
                "log_likelihood": special.xlogy(counts, category_probabilities).sum(),
                "G2": g2,
                "df": compute_degrees_of_freedom(group.model, counts.reshape(1, -1))[0],
                "log_volume": log_integral,
                "log_volume_variance": log_integral_se**2,
            }
        )
    totals = {name: sum(terms[name] for terms in group_terms) for name in group_terms[0]}
    totals["log_volume_se"] = totals.pop("log_volume_variance") ** 0.5
    return totals


def _sum_counts_by_condition(data: Data) -> Int[np.ndarray, "condition category"]:
    return np.array([data.select(name).counts.sum(axis=0) for name in data.conditions])
