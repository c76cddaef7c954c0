"""Jeffreys–Zellner–Siow (JZS) Bayes factors for a correlation and for a mean."""

import math
import sys
from typing import Self

import numpy as np
from scipy import special

from mpt_nb.stats.correlation_tests import ALTERNATIVES, validate_correlation_arguments

_LOG_G_GRID, _LOG_G_STEP = np.linspace(-25, 75, 1001, retstep=True)
_MAX_LOG_FLOAT = 709  # `math.exp` overflows above this
_MAX_LOG_FOR_FLOAT_REPR = 700
_MIN_DIRECT_CDF = 1e-280  # below this, the t distribution function is close to underflow
_MAX_SERIES_T = -30  # keeps the tail series finite at values of t where it is not used


class BayesFactor(float):
    """The Bayes factor BF10, as a float that saturates at the largest finite value.

    Its natural logarithm `log` and its `repr` are accurate at any magnitude.
    """

    log: float

    def __new__(cls, log: float) -> Self:
        factor = super().__new__(cls, math.exp(log) if log < _MAX_LOG_FLOAT else sys.float_info.max)
        factor.log = log
        return factor

    def __getnewargs__(self) -> tuple[float]:
        return (self.log,)

    def __repr__(self) -> str:
        if abs(self.log) < _MAX_LOG_FOR_FLOAT_REPR or not math.isfinite(self.log):
            return float.__repr__(self)
        exponent, log10_mantissa = divmod(self.log / math.log(10), 1)
        return f"{10**log10_mantissa:.5f}e{exponent:+.0f}"


def correlation_bayes_factor(r: float, n: int, alternative: str = "two-sided") -> BayesFactor:
    """Return the JZS Bayes factor of the correlation `r` of `n` pairs against no correlation.

    The formula is that of Wetzels and Wagenmakers (2012):

        BF10 = √(n/2)/Γ(½) ∫ (1 + g)^((n−2)/2) [1 + (1 − r²) g]^(−(n−1)/2) g^(−3/2) e^(−n/2g) dg

    If `alternative` is "greater" or "less", it is multiplied by twice the posterior probability
    of that sign.

    Example:
        >>> round(mpt.correlation_bayes_factor(r=0.4, n=20, alternative="greater"), 2)
        1.49
    """
    validate_correlation_arguments(r, n, alternative)
    direction = ALTERNATIVES[alternative]
    if abs(r) == 1 and direction * r >= 0:
        return BayesFactor(math.inf)
    return BayesFactor(_compute_log_bayes_factor(r, df=n - 1, g_scale=n, direction=direction))


def compute_t_bayes_factor(t: float, n: int, scale: float = 0.5**0.5) -> BayesFactor:
    """Return the two-sided JZS Bayes factor of a paired `t` from `n` pairs (Rouder et al., 2009).

    `scale` is that of the Cauchy prior on the effect size.
    """
    r = t / math.sqrt(t * t + n - 1)
    return BayesFactor(_compute_log_bayes_factor(r, df=n, g_scale=n * scale**2, direction=0))


def _compute_log_bayes_factor(r: float, df: int, g_scale: float, direction: int) -> float:
    """Return log BF10 of one regressor that explains the proportion `r`² of a sum of squares.

    That sum has `df` degrees of freedom. Zellner's g has the prior inverse gamma(½, `g_scale`/2),
    and is integrated out by the trapezoid rule in log g, which is exact to rounding. A nonzero
    `direction` restricts the regression coefficient to that sign.
    """
    g = g_scale * np.exp(_LOG_G_GRID)
    unexplained = (1 + (1 - r * r) * g) / (1 + g)  # 1 − k r², with k = g/(1 + g)
    deviance = np.log1p(g) + df * np.log(unexplained) + _LOG_G_GRID + np.exp(-_LOG_G_GRID)
    log_integrand = -(deviance + math.log(2 * math.pi)) / 2
    if direction:
        t = direction * r * np.sqrt(df * g / (1 + g) / unexplained)
        log_integrand += math.log(2) + _compute_log_t_cdf(t, df)
    return float(special.logsumexp(log_integrand) + math.log(_LOG_G_STEP))


def _compute_log_t_cdf(t: np.ndarray, df: int) -> np.ndarray:
    """Return the logarithm of Student's distribution function with `df` at `t`.

    Where the function underflows, use its series in 1/t², which has converged at such values.
    """
    cdf = special.stdtr(df, t)
    a, z = df / 2, df / np.minimum(t, _MAX_SERIES_T) ** 2
    series = 1 - z / (2 * (a + 1)) * (1 - 3 * z / (2 * (a + 2)) * (1 - 5 * z / (2 * (a + 3))))
    log_tail = np.log(series / df) + np.log1p(z) / 2 - a * np.log1p(1 / z) - special.betaln(a, 0.5)
    return np.where(cdf > _MIN_DIRECT_CDF, np.log(np.maximum(cdf, _MIN_DIRECT_CDF)), log_tail)
