"""The p value of the participants' summed G², by a double bootstrap (Beran, 1988).

Each participant's expected G² exceeds its df slightly, and the sum's excess grows faster than its
SD, so the χ² test rejects true models. A single parametric bootstrap has the same fault with few
trials: samples from estimates on the boundary fit too well. A second level of samples, drawn from
the first level's estimates, measures that bias.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from mpt_nb.stats import multinomial

_TOTAL_NESTED_SAMPLES = 4096  # over all participants, within the following bounds for each
_MIN_NESTED_SAMPLES, _MAX_NESTED_SAMPLES = 64, 1000


class NullSamples(NamedTuple):
    """Bootstrap values of G² under the null hypothesis.

    Attributes:
        first_level: G² of samples from each participant's fit.
        second_level: G² of one sample from each of the leading first-level fits.
    """

    first_level: Float[np.ndarray, "participant sample"]
    second_level: Float[np.ndarray, "participant nested_sample"]


def count_nested_samples(participant_count: int) -> int:
    """Return the number of second-level samples per participant."""
    sample_count = _TOTAL_NESTED_SAMPLES // participant_count
    return int(np.clip(sample_count, _MIN_NESTED_SAMPLES, _MAX_NESTED_SAMPLES))


def compute_summed_p(summed_g2: float, samples: NullSamples) -> float:
    """Return P(X > `summed_g2`) for a scaled χ² variable X with the bias-corrected null moments.

    The correction removes the bias to first order only, so its square is added to the variance,
    as is its Monte Carlo variance.
    """
    first_level, second_level = samples
    (participant_count, sample_count), nested_count = first_level.shape, second_level.shape[1]
    plug_in_mean = first_level.mean(axis=1).sum()
    differences = first_level[:, :nested_count] - second_level
    correction = differences.mean(axis=1).sum()
    mean = plug_in_mean + correction
    if mean <= multinomial.G_SQUARED_TOLERANCE or plug_in_mean <= multinomial.G_SQUARED_TOLERANCE:
        return float(summed_g2 <= multinomial.G_SQUARED_TOLERANCE * participant_count)
    corrected_terms = differences + first_level[:, :nested_count] * nested_count / sample_count
    variance = (
        first_level.var(axis=1, ddof=1).sum() * (mean / plug_in_mean) ** 2
        + corrected_terms.var(axis=1, ddof=1).sum() / nested_count
        + correction**2
    )
    return float(special.gammaincc(mean**2 / variance, summed_g2 * mean / variance))
