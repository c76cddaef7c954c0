"""The complexity term of the Fisher information approximation (FIA) to the description length.

See Rissanen (1996), and Wu, Myung and Batchelder (2010) for multinomial processing trees.
"""

import numpy as np
from jaxtyping import Float
from scipy import special

from mpt_nb.likelihoods import likelihood
from mpt_nb.likelihoods.model_arrays import build_auxiliary_arrays
from mpt_nb.models.decomposition import split_independent_parts
from mpt_nb.models.model import Model

_POINT_COUNT = 2**13  # per replicate
_REPLICATE_COUNT = 16  # independent scramblings, whose variance gives the Monte Carlo error
_COMPLEX_STEP, _INVERSE_STEP_SIZE = 1e-30j, 1e30  # differentiates to full precision


def compute_log_volume(
    model: Model, trial_proportions: Float[np.ndarray, " category"]
) -> tuple[float, float]:
    """Return log ∫ √det I(θ) dθ over the parameter space of `model`, and its Monte Carlo error.

    The integral is estimated by randomized quasi-Monte Carlo with scrambled Sobol points (Sobol,
    1967). Substituting θ = sin²(angle) gives the points the density of Jeffreys's prior for a
    Bernoulli probability in each parameter.

    Args:
        trial_proportions: For each category, the proportion of all trials that are in its tree.
    """
    from scipy.stats import qmc  # slow to import

    total_log_volume, variance = 0.0, 0.0
    for submodel, _, category_indices in split_independent_parts(model):
        model_arrays, parameter_count = build_auxiliary_arrays(submodel), len(submodel.parameters)
        replicate_log_means = []
        for seed in range(_REPLICATE_COUNT):
            angles = qmc.Sobol(parameter_count, rng=seed).random(_POINT_COUNT).T * np.pi / 2
            scaled_derivatives = []
            for direction in np.eye(parameter_count)[..., None]:
                perturbed_angles = angles + _COMPLEX_STEP * direction
                probabilities = likelihood.compute_category_probabilities(
                    model_arrays, np.sin(perturbed_angles) ** 2, np.cos(perturbed_angles) ** 2
                )
                derivatives = probabilities.imag * _INVERSE_STEP_SIZE
                scaled_derivatives.append(
                    derivatives / np.sqrt(probabilities.real + likelihood.PROBABILITY_FLOOR)
                )
            information_factor = np.transpose(scaled_derivatives, (2, 0, 1)) * np.sqrt(
                trial_proportions[category_indices]
            )
            log_integrand = np.linalg.slogdet(information_factor @ information_factor.mT)[1] / 2
            replicate_log_means.append(special.logsumexp(log_integrand) - np.log(_POINT_COUNT))
        log_mean = special.logsumexp(replicate_log_means) - np.log(_REPLICATE_COUNT)
        total_log_volume += log_mean + parameter_count * np.log(np.pi / 2)
        variance += np.exp(np.array(replicate_log_means) - log_mean).var(ddof=1) / _REPLICATE_COUNT
    return float(total_log_volume), float(np.sqrt(variance))
