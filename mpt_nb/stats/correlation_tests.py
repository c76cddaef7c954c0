"""The t test of Pearson's correlation, and its power."""

import math
from numbers import Integral, Real

import numpy as np
from scipy import special

from mpt_nb.errors import InputError
from mpt_nb.utils.arguments import validate_choice
from mpt_nb.utils.validation import validate_probability

# The sign of the correlation under each alternative hypothesis, with 0 for either sign.
ALTERNATIVES = {"two-sided": 0, "greater": 1, "less": -1}
_MIN_SAMPLE_SIZE = 3
_QUADRATURE_NODE_COUNT = 21
_MAX_NONCENTRALITY = 1e3


def validate_correlation_arguments(r: object, n: object, alternative: str) -> None:
    validate_choice("alternative", alternative, ALTERNATIVES)
    if not (isinstance(r, Real) and abs(float(r)) <= 1):
        raise InputError(f"`r` must be a number from −1 to 1, got {r!r}.")
    if not (isinstance(n, Integral) and int(n) >= _MIN_SAMPLE_SIZE):
        raise InputError(f"`n` must be an integer >= {_MIN_SAMPLE_SIZE}, got {n!r}.")


def compute_correlation_p(r: float, n: int, alternative: str) -> float:
    """Return the p value of the t test of the correlation `r` of `n` pairs against 0."""
    direction = ALTERNATIVES[alternative]
    t = r * math.sqrt((n - 2) / max(1 - r * r, 1e-300))
    if direction:
        return float(special.stdtr(n - 2, -direction * t))
    return float(2 * special.stdtr(n - 2, -abs(t)))


def correlation_power(
    r: float, n: int, alpha: float = 0.05, alternative: str = "two-sided", method: str = "exact"
) -> float:
    """Return the power of the t test of a correlation with the true value `r`, for `n` pairs.

    Args:
        alpha: The significance level.
        alternative: "two-sided", "greater" or "less".
        method: "exact" assumes bivariate normal data. "noncentral t" treats the predictor's
            values as fixed, as G*Power's point-biserial model does (Faul et al., 2009), and
            gives slightly higher power.

    Example:
        >>> round(mpt.correlation_power(0.5, 20, alternative="greater"), 2)
        0.76
    """
    from scipy import stats  # slow to import

    validate_correlation_arguments(r, n, alternative)
    validate_choice("method", method, ("exact", "noncentral t"))
    validate_probability("alpha", alpha)
    direction = ALTERNATIVES[alternative]
    signs = [direction] if direction else [1, -1]
    critical_t = special.stdtrit(n - 2, 1 - alpha / len(signs))
    # Conditional on the predictor's sum of squares, t has a noncentral t distribution. That sum is
    # χ² with n − 1 df, and is integrated out by Gauss–Hermite quadrature of its normal scores.
    nodes, weights = np.polynomial.hermite_e.hermegauss(_QUADRATURE_NODE_COUNT)
    if method == "exact":
        sum_of_squares = special.chdtri(n - 1, special.ndtr(nodes))
    else:
        sum_of_squares = np.full(_QUADRATURE_NODE_COUNT, n)
    noncentrality = np.clip(
        r * np.sqrt(sum_of_squares / max(1 - r * r, 1e-12)), -_MAX_NONCENTRALITY, _MAX_NONCENTRALITY
    )
    conditional_power = sum(stats.nct.sf(critical_t, n - 2, sign * noncentrality) for sign in signs)
    return float(np.average(conditional_power, weights=weights))
