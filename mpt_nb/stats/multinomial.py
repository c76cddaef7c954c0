"""The product-multinomial distribution of counts, with one multinomial per tree.

In this module, the category is the last axis of an array.
"""

from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float, Num
from scipy import special

from mpt_nb.likelihoods import likelihood
from mpt_nb.likelihoods.model_arrays import build_model_arrays
from mpt_nb.models.model import Model

CountArray = Num[np.ndarray, "*batch category"]
G_SQUARED_TOLERANCE = 1e-5  # values of G² this close differ only by the optimizer's tolerance


def get_tree_slices(model: Model) -> list[slice]:
    """Return each tree's slice of the category axis."""
    boundaries = np.searchsorted(model.tree_of_category, np.arange(len(model.trees) + 1))
    return [slice(start, stop) for start, stop in pairwise(boundaries)]


def get_same_tree_mask(model: Model) -> Bool[np.ndarray, "category category"]:
    """Return whether the two categories of each pair belong to the same tree."""
    return model.tree_of_category[:, None] == model.tree_of_category


def get_reachable_mask(model: Model) -> Bool[np.ndarray, " category"]:
    """Return whether each category has a path. A restriction can remove all paths of one."""
    return build_model_arrays(model).weights.any(axis=1)


def count_trials_per_tree(model: Model, counts: CountArray) -> CountArray:
    """Return, for each category, the number of trials in its tree."""
    return counts @ get_same_tree_mask(model).astype(float)


def compute_proportions(model: Model, counts: CountArray) -> Float[np.ndarray, "*batch category"]:
    """Return each count as a proportion of its tree's trials, and 0 in a tree without trials."""
    return counts / np.maximum(count_trials_per_tree(model, counts), 1)


def compute_category_probabilities(
    model: Model,
    theta: Float[np.ndarray, "parameter *batch"],
    theta_complement: np.ndarray | None = None,
) -> Float[np.ndarray, "*batch category"]:
    """Return the probability of each category within its tree at the parameter values `theta`.

    Pass `theta_complement` if 1 − `theta` is known more precisely than subtraction gives it.
    """
    if theta_complement is None:
        theta_complement = 1 - theta
    flattened = (array.reshape(len(theta), -1) for array in (theta, theta_complement))
    return likelihood.compute_category_probabilities(
        build_model_arrays(model), *flattened
    ).T.reshape(*theta.shape[1:], -1)


def sample_counts(
    model: Model,
    counts: CountArray,
    category_probabilities: Float[np.ndarray, "*sample category"],
    rng: np.random.Generator,
) -> CountArray:
    """Sample counts for each row of `category_probabilities`, with the tree totals of `counts`."""
    simulated = np.empty(category_probabilities.shape)
    for tree in get_tree_slices(model):
        # With rounded constants such as .3333, the sum differs from 1 by more than NumPy allows.
        unnormalized = category_probabilities[..., tree]
        normalized = unnormalized / (unnormalized.sum(axis=-1, keepdims=True) + 1e-300)
        trial_counts = counts[..., tree].sum(axis=-1).astype(int)
        simulated[..., tree] = rng.multinomial(trial_counts, normalized)
    return simulated


def compute_g_squared(observed: CountArray, expected: CountArray) -> Float[np.ndarray, " *batch"]:
    """Return the likelihood-ratio statistic G² = 2 Σ n log(n/e). A count of 0 contributes 0."""
    ratio = (observed + likelihood.PROBABILITY_FLOOR) / (expected + likelihood.PROBABILITY_FLOOR)
    return np.maximum(2 * np.einsum("...j,...j->...", observed, np.log(ratio)), 0)


def compute_pearson(observed: CountArray, expected: CountArray) -> Float[np.ndarray, " *batch"]:
    """Return Pearson's χ² = Σ (n − e)²/e."""
    return ((observed - expected) ** 2 / (expected + likelihood.PROBABILITY_FLOOR)).sum(axis=-1)


def compute_chi_square_p(statistic: np.ndarray | float, df: np.ndarray | int) -> np.ndarray:
    """Return the upper-tail χ² probability of `statistic`, and NaN where `df` is 0."""
    return np.where(np.greater(df, 0), special.chdtrc(np.maximum(df, 1), statistic), np.nan)[()]


def compute_bootstrap_p(
    observed: np.ndarray | float, simulated: Float[np.ndarray, "*batch sample"]
) -> np.ndarray:
    """Return the Monte Carlo p value of the `observed` G² (Davison & Hinkley, 1997).

    It is (1 + the number of `simulated` values >= `observed`)/(1 + the number of samples).
    """
    exceedance_count = (simulated >= np.asarray(observed)[..., None] - G_SQUARED_TOLERANCE).sum(
        axis=-1
    )
    return (1 + exceedance_count) / (simulated.shape[-1] + 1)


def compute_saturated_log_likelihood(model: Model, counts: CountArray) -> Float[np.ndarray, " row"]:
    """Return the log-likelihood of each row of `counts` at its observed proportions."""
    return likelihood.compute_log_likelihood(counts.T, compute_proportions(model, counts).T)
