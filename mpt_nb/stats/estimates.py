"""Group estimates of three types: asymptotic, averaged over participants, and posterior.

A summary maps column names to arrays with one entry per parameter. Missing values are NaN.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy import special

SummaryColumns = dict[str, np.ndarray]
_MIN_SD = 1e-6  # estimates with a smaller SD differ only by the optimizer's tolerance


def summarize_draws(draws: Float[np.ndarray, "... draw"], level: float) -> SummaryColumns:
    """Return the mean, SD and equal-tailed interval of coverage `level` over the last axis."""
    lower, upper = compute_quantiles(draws, [(1 - level) / 2, (1 + level) / 2])
    se = draws.std(axis=-1, ddof=1)
    return {"estimate": draws.mean(axis=-1), "se": se, "lower": lower, "upper": upper}


def compute_quantiles(
    draws: Float[np.ndarray, "... draw"], quantile_levels: list[float]
) -> np.ndarray:
    """Return the quantiles over the last axis of `draws`, with `quantile_levels` as first axis."""
    # Sorting is vectorized, and several times as fast as NumPy's selection algorithm.
    return np.quantile(np.sort(draws, axis=-1), quantile_levels, axis=-1, overwrite_input=True)


def compute_variance_of_mean(sum_of_squares: np.ndarray, n: np.ndarray | int) -> np.ndarray:
    """Return the squared SE of the mean of `n` estimates from their sum of squared deviations.

    The result is NaN for `n` < 2, and 0 if the estimates are equal within the optimizer's
    tolerance.
    """
    numerator = np.where(sum_of_squares > n * _MIN_SD**2, sum_of_squares, 0)
    return numerator / np.where(n > 1, n * (n - 1), np.nan)


def compute_t_test(
    estimate: np.ndarray,
    se: np.ndarray,
    df: np.ndarray | float,
    level: float,
    null_value: float = 0.0,
) -> SummaryColumns:
    """Return the t interval of coverage `level` and the two-sided p against `null_value`.

    Both are NaN where `se` is 0.
    """
    positive_se = np.where(se > 0, se, np.nan)
    margin = special.stdtrit(df, (1 + level) / 2) * positive_se
    p = 2 * special.stdtr(df, -np.abs(estimate - null_value) / positive_se)
    return {
        "estimate": estimate,
        "se": se,
        "lower": estimate - margin,
        "upper": estimate + margin,
        "p": p,
    }


def clip_tail_probability(proportion: np.ndarray, draw_count: int) -> np.ndarray:
    """Return `proportion`, but at least 0.5/`draw_count`: finite draws cannot show that p = 0."""
    return np.maximum(proportion, 0.5 / draw_count)


@dataclass(frozen=True)
class AsymptoticEstimates:
    """Maximum-likelihood estimates with their asymptotic covariance and confidence limits.

    Attributes:
        covariance_factor: A matrix F such that F Fᵀ is the covariance of `estimate`.
        confidence_limits: The lower and the upper limit of each parameter.
    """

    estimate: Float[np.ndarray, " parameter"]
    covariance_factor: Float[np.ndarray, "parameter direction"]
    confidence_limits: Float[np.ndarray, "parameter 2"]

    @property
    def se(self) -> np.ndarray:
        return np.linalg.norm(self.covariance_factor, axis=1)

    def compute_summary(self, level: float) -> SummaryColumns:
        """Return the estimates, SEs and stored limits, which were computed for `level`."""
        lower, upper = self.confidence_limits.T
        return {"estimate": self.estimate, "se": self.se, "lower": lower, "upper": upper}


@dataclass(frozen=True)
class IndividualEstimates:
    """Each participant's estimates. The group estimate is the mean of those that are not NaN."""

    values: Float[np.ndarray, "parameter participant"]

    def compute_summary(self, level: float) -> SummaryColumns:
        """Return the means with their SEs, t intervals clipped to [0, 1], and sample sizes."""
        n = np.isfinite(self.values).sum(axis=1)
        mean = np.nansum(self.values, axis=1) / np.where(n > 0, n, np.nan)
        sum_of_squares = np.nansum((self.values - mean[:, None]) ** 2, axis=1)
        se = np.sqrt(compute_variance_of_mean(sum_of_squares, n))
        t_test = compute_t_test(mean, se, np.where(n > 1, n - 1, np.nan), level)
        return {
            "estimate": mean,
            "se": se,
            "lower": np.maximum(t_test["lower"], 0),
            "upper": np.minimum(t_test["upper"], 1),
            "n": n,
        }


@dataclass(frozen=True)
class PosteriorEstimates:
    """Posterior draws, with the Monte Carlo standard error of their mean."""

    draws: Float[np.ndarray, "parameter draw"]
    mcse: Float[np.ndarray, " parameter"]

    def compute_summary(self, level: float) -> SummaryColumns:
        """Return the posterior means, SDs, equal-tailed intervals and Monte Carlo errors."""
        return {**summarize_draws(self.draws, level), "mcse": self.mcse}


Estimates = AsymptoticEstimates | IndividualEstimates | PosteriorEstimates


def align_draws(posteriors: Sequence[PosteriorEstimates]) -> list[np.ndarray]:
    """Return the draws of each of `posteriors`, repeated as needed to the largest draw count.

    If the fits are independent, any pairing of their draws is a draw from the joint posterior.
    """
    max_count = max(posterior.draws.shape[1] for posterior in posteriors)
    return [
        posterior.draws[:, np.arange(max_count) * posterior.draws.shape[1] // max_count]
        for posterior in posteriors
    ]
