"""The latent-class model (Klauer, 2006): a finite mixture with one parameter vector per class."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy import special

from mpt_nb.branches import ml_pooled
from mpt_nb.branches.base import (
    FitRequest,
    FitResult,
    build_frequencies_table,
    build_individuals_table,
)
from mpt_nb.branches.common.mle import compute_mle
from mpt_nb.inference.optimization.mixture_em import (
    MixtureEstimates,
    compute_mixture_covariance_factor,
    fit_mixture,
)
from mpt_nb.likelihoods.model_arrays import build_auxiliary_arrays
from mpt_nb.stats import multinomial
from mpt_nb.stats.estimates import AsymptoticEstimates

_MAX_CLASSES = 10
_MAX_CLASSES_BEYOND_BEST = 2  # the search stops after this many fits without a lower BIC
# A participant's estimate is unidentified if the classes that do not identify the parameter have a
# higher total membership probability than this.
_MAX_UNIDENTIFIED_MEMBERSHIP = 0.01


def fit(request: FitRequest) -> FitResult:
    model = request.model
    mixtures, bic_values = _fit_mixtures(request)
    mixture = mixtures[-1 if request.options.classes else int(np.argmin(bic_values))]
    parameter_count, class_count = mixture.theta.shape
    # A final M step searches for each class's global maximum, and tests its identifiability.
    mle = compute_mle(model, mixture.memberships.T @ request.counts, lambda _: None)
    class_theta = np.where(mle.identified, mle.theta, np.nan)
    if class_count == 1:
        result = ml_pooled.fit(request)
        class_se = result.estimates.compute_summary(request.level)["se"][:, None]
        class_note = "One class, which is the pooled model."
    else:
        result, class_se = _estimate_population_mean(request, mixture, class_theta)
        trial_counts = multinomial.count_trials_per_tree(model, request.counts)
        expected_counts = (trial_counts * (mixture.memberships @ mle.category_probabilities)).sum(
            axis=0
        )
        result = replace(
            result, tables={"frequencies": build_frequencies_table(request, expected_counts)}
        )
        class_note = f"{class_count} classes."

    participant_count, class_labels = len(request.counts), np.arange(class_count) + 1
    participant_theta = mle.theta @ mixture.memberships.T
    is_unidentified = ~mle.identified @ mixture.memberships.T > _MAX_UNIDENTIFIED_MEMBERSHIP
    tables = {
        "individuals": build_individuals_table(
            model, {"estimate": participant_theta, "identified": ~is_unidentified}
        ),
        "classes": {
            "class": np.repeat(class_labels, parameter_count),
            "size": np.repeat(mixture.sizes, parameter_count),
            "parameter": model.parameters * class_count,
            "estimate": class_theta.T.ravel(),
            "se": class_se.T.ravel(),
        },
        "memberships": {
            "participant": np.repeat(np.arange(participant_count), class_count),
            "class": np.tile(class_labels, participant_count),
            "probability": mixture.memberships.ravel(),
        },
        "class_numbers": {
            "classes": np.arange(len(mixtures)) + 1,
            "log_likelihood": [candidate.log_likelihood for candidate in mixtures],
            "bic": bic_values,
            "chosen": [candidate is mixture for candidate in mixtures],
        },
    }
    return replace(
        result,
        tables={**result.tables, **tables},
        converged=mixture.converged,
        message=f"{class_note} {result.message}".strip(),
    )


def _fit_mixtures(request: FitRequest) -> tuple[list[MixtureEstimates], list[float]]:
    """Fit mixtures of 1, 2, ... classes, and return them with their BIC (Schwarz, 1978).

    The search stops at `request.options.classes` or, if that is None, two classes beyond the
    lowest BIC.
    """
    arrays, participant_count = build_auxiliary_arrays(request.model), len(request.counts)
    max_class_count = min(request.options.classes or _MAX_CLASSES, participant_count)
    mixtures: list[MixtureEstimates] = []
    bic_values: list[float] = []

    def report_progress() -> None:
        request.on_progress(len(mixtures) / max_class_count)

    for class_count in range(1, max_class_count + 1):
        mixture = fit_mixture(arrays, request.counts, class_count, request.rng, report_progress)
        mixtures.append(mixture)
        free_parameter_count = class_count * (len(request.model.parameters) + 1) - 1
        bic_values.append(
            free_parameter_count * np.log(participant_count) - 2 * mixture.log_likelihood
        )
        best_class_count = np.argmin(bic_values) + 1
        is_past_minimum = class_count >= best_class_count + _MAX_CLASSES_BEYOND_BEST
        if is_past_minimum and not request.options.classes:
            break
    return mixtures, bic_values


def _estimate_population_mean(
    request: FitRequest,
    mixture: MixtureEstimates,
    class_theta: Float[np.ndarray, "parameter latent_class"],
) -> tuple[FitResult, Float[np.ndarray, "parameter latent_class"]]:
    """Return a result for the size-weighted mean of `class_theta`, and the SEs of `class_theta`.

    The SEs and the Wald intervals come from the delta method. The result has no tables.
    """

    def compute_estimates(auxiliary: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
        """Return the population mean in column 0, and then a column for each class."""
        theta = request.model.order.to_parameters(auxiliary)
        return np.column_stack([theta @ class_sizes, theta])

    factors = compute_mixture_covariance_factor(
        build_auxiliary_arrays(request.model), request.counts, mixture, compute_estimates
    )
    factors[~(np.linalg.norm(factors, axis=-1) > 0)] = np.nan
    mean, mean_factor = class_theta @ mixture.sizes, factors[:, 0]
    margin = special.ndtri((1 + request.level) / 2) * np.linalg.norm(mean_factor, axis=-1)
    confidence_limits = np.column_stack([mean - margin, mean + margin]).clip(0, 1)
    message = ""
    if np.isnan(margin + mean).any():
        message = "Some classes do not identify a parameter, so it has no estimate or no SE."
    result = FitResult(
        AsymptoticEstimates(mean, mean_factor, confidence_limits),
        {},
        unidentified=int(np.isnan(mean).sum()),
        message=message,
    )
    return result, np.linalg.norm(factors[:, 1:], axis=-1)
