"""Sampling of participants with known true values, and simulation of their data.

The priors and the populations are implemented from their definitions, with SciPy. They share no
code with the branches, which sample other parameterizations of the same densities.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import mpt_nb as mpt
from mpt_nb.stats import multinomial

TRUE_PARAMETERS = {
    "two_high_threshold": {"Do": 0.6, "g": 0.4},
    "pair_clustering": {"c": 0.45, "r": 0.55, "u": 0.35},
    "source_monitoring": {"D1": 0.6, "d1": 0.5, "a": 0.55, "b": 0.4},
}
ORDERED_MODEL = "ordered_pair_clustering"
PARTICIPANT_COUNT = 24  # per condition
TRIAL_COUNT = 40  # per participant and tree
# Smaller, because the likelihood of `crossed` has a term for every trial.
CROSSED_PARTICIPANT_COUNT = 10
CROSSED_TRIAL_COUNT = 6
BETA_SD = 0.15
PROBIT_SD = 0.5
PROBIT_CORRELATION = 0.5  # between the first two parameters
ITEM_SD = 0.3
CLASS_DIFFERENCE = 0.4  # between the two latent classes, in every parameter
_MAX_WISHART_SCALE = 10  # upper bound of the uniform scale of the scaled inverse Wishart prior


class SimulatedCondition(NamedTuple):
    """The true values of one condition."""

    probits: np.ndarray  # Φ⁻¹(θ), shape (parameter, participant)
    true_values: dict[str, np.ndarray]  # keyed by estimand or by posterior variable
    item_effects: np.ndarray | None = None  # on the probit scale, shape (parameter, item)

    @property
    def theta(self) -> np.ndarray:
        return special.ndtr(self.probits)


def load_model(name: str) -> mpt.Model:
    """Return the catalogue model `name`, or pair clustering with u < c < r for `ORDERED_MODEL`."""
    if name == ORDERED_MODEL:
        return mpt.catalogue()["pair_clustering"].model().restrict("u < c < r")
    return mpt.catalogue()[name].model()


def sample_from_prior(
    model: mpt.Model, branch: str, priors: mpt.Priors, rng: np.random.Generator
) -> SimulatedCondition:
    """Sample the group and participant parameters of one condition from the prior of `branch`."""
    if branch in ("bayes_pooled", "bayes_individual"):
        return _sample_nonhierarchical_prior(model, branch, priors, rng)
    if branch == "beta":
        return _sample_beta_prior(model, priors, rng)
    return _sample_trait_prior(model, branch, priors, rng)


def _sample_nonhierarchical_prior(
    model: mpt.Model, branch: str, priors: mpt.Priors, rng: np.random.Generator
) -> SimulatedCondition:
    theta = rng.beta(priors.a, priors.b, (len(model.parameters), PARTICIPANT_COUNT))
    if model.order:
        # I.i.d. priors truncated to u < c < r are the distribution of the order statistics.
        theta[[model.parameters.index(name) for name in ("u", "c", "r")]] = np.sort(theta, axis=0)
    if branch == "bayes_pooled":
        theta = theta[:, np.zeros(PARTICIPANT_COUNT, int)]
    return SimulatedCondition(special.ndtri(theta), {"estimate": theta.mean(axis=1)})


def _sample_beta_prior(
    model: mpt.Model, priors: mpt.Priors, rng: np.random.Generator
) -> SimulatedCondition:
    parameter_count = len(model.parameters)
    alpha, beta = rng.gamma(priors.gamma_shape, 1 / priors.gamma_rate, (2, parameter_count))
    theta = rng.beta(alpha[:, None], beta[:, None], (parameter_count, PARTICIPANT_COUNT))
    true_values = {"estimate": alpha / (alpha + beta), "alpha": alpha, "beta": beta}
    return SimulatedCondition(special.ndtri(theta), true_values)


def _sample_trait_prior(
    model: mpt.Model, branch: str, priors: mpt.Priors, rng: np.random.Generator
) -> SimulatedCondition:
    parameter_count = len(model.parameters)
    family = {"half-Cauchy": stats.halfcauchy, "half-normal": stats.halfnorm}[priors.sigma_family]
    sigma, item_sigma = family.rvs(
        scale=priors.sigma_scale, size=(2, parameter_count), random_state=rng
    )
    correlation = np.eye(parameter_count)
    if branch != "trait_uncorrelated":
        # The correlation matrix of an S × S Wishart matrix with 2η + S − 1 df is LKJ(η).
        df = 2 * priors.lkj + parameter_count - 1 if priors.lkj else parameter_count + 1
        matrix_family = stats.wishart if priors.lkj else stats.invwishart
        covariance = matrix_family(df, np.eye(parameter_count)).rvs(1, rng)
        scale = np.diagonal(covariance) ** 0.5
        correlation = covariance / np.outer(scale, scale)
        if not priors.lkj:
            sigma = scale * rng.uniform(0, _MAX_WISHART_SCALE, parameter_count)
    mu = rng.normal(priors.mu_mean, priors.mu_sd, parameter_count)
    true_values = {"estimate": special.ndtr(mu), "sigma": sigma}
    if branch != "trait_uncorrelated":
        true_values["correlation"] = correlation[np.triu_indices(parameter_count, 1)]
    if branch != "crossed":
        probits = _sample_probits(mu, sigma, correlation, PARTICIPANT_COUNT, rng)
        return SimulatedCondition(probits, true_values)
    return SimulatedCondition(
        probits=_sample_probits(mu, sigma, correlation, CROSSED_PARTICIPANT_COUNT, rng),
        true_values=true_values | {"item_sigma": item_sigma},
        item_effects=_sample_item_effects(model, item_sigma, rng),
    )


def sample_null_conditions(
    model_name: str, population_kind: str, has_items: bool, rng: np.random.Generator
) -> list[SimulatedCondition]:
    """Sample two conditions from one population. With `has_items`, both have the same items.

    `population_kind` is "alike" (homogeneous), "beta", "classes" or "trait".
    """
    model = load_model(model_name)
    center = np.array([TRUE_PARAMETERS[model_name][name] for name in model.parameters])
    item_effects, participant_count = None, PARTICIPANT_COUNT
    if has_items:
        item_effects = _sample_item_effects(model, np.full(len(center), ITEM_SD), rng)
        participant_count = CROSSED_PARTICIPANT_COUNT
    conditions = [
        _sample_condition(center, population_kind, participant_count, rng) for _ in range(2)
    ]
    return [condition._replace(item_effects=item_effects) for condition in conditions]


def _sample_condition(
    center: np.ndarray, population_kind: str, participant_count: int, rng: np.random.Generator
) -> SimulatedCondition:
    """Sample from a population whose median ("trait") or mean (other kinds) is `center`."""
    mean, median, parameter_count = center, center, len(center)
    if population_kind == "alike":
        theta = center[:, None].repeat(participant_count, axis=1)
    elif population_kind == "beta":
        concentration = center * (1 - center) / BETA_SD**2 - 1
        distribution = stats.beta(center * concentration, (1 - center) * concentration)
        theta = distribution.rvs((participant_count, parameter_count), rng).T
        median = distribution.median()
    elif population_kind == "classes":
        theta = center[:, None] + CLASS_DIFFERENCE * rng.choice([-0.5, 0.5], participant_count)
    else:
        correlation = np.eye(parameter_count)
        correlation[0, 1] = correlation[1, 0] = PROBIT_CORRELATION
        mu, sigma = special.ndtri(center), np.full(parameter_count, PROBIT_SD)
        theta = special.ndtr(_sample_probits(mu, sigma, correlation, participant_count, rng))
        mean = special.ndtr(mu / np.hypot(1, PROBIT_SD))
    return SimulatedCondition(
        special.ndtri(theta),
        {
            "pooled parameter": mean,
            "mean of individual estimates": mean,
            "sample mean": theta.mean(axis=1),
            "population mean": mean,
            "population median": median,
        },
    )


def _sample_probits(
    mu: np.ndarray,
    sigma: np.ndarray,
    correlation: np.ndarray,
    participant_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    scores = np.linalg.cholesky(correlation) @ rng.standard_normal((len(mu), participant_count))
    return mu[:, None] + sigma[:, None] * scores


def _sample_item_effects(
    model: mpt.Model, sigma: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    item_count = CROSSED_TRIAL_COUNT * len(model.trees)
    return sigma[:, None] * rng.standard_normal((len(sigma), item_count))


def simulate_data(
    model: mpt.Model, conditions: list[SimulatedCondition], rng: np.random.Generator
) -> mpt.Data:
    """Simulate counts, or trials if `conditions` have item effects.

    Each id is "<condition index>-<two-digit participant index>", and both indices start at 0.
    """
    has_items = conditions[0].item_effects is not None
    simulate_table = _simulate_trials if has_items else simulate_counts
    table = pd.concat(
        simulate_table(model, condition, rng).assign(condition=index)
        for index, condition in enumerate(conditions)
    )
    table["id"] = table.condition.astype(str) + "-" + table.person.map("{:02}".format)
    if has_items:
        return mpt.read_trials(table, model, "id", "condition", response="category", item="item")
    return mpt.read_data(table, model, "id", "condition")


def simulate_counts(
    model: mpt.Model,
    condition: SimulatedCondition,
    rng: np.random.Generator,
    trial_count: int = TRIAL_COUNT,
) -> pd.DataFrame:
    """Return a row of category counts per participant, with `trial_count` trials per tree."""
    probabilities = multinomial.compute_category_probabilities(model, condition.theta).clip(max=1)
    counts_by_tree = [
        rng.multinomial(trial_count, probabilities[:, tree_slice])
        for tree_slice in multinomial.get_tree_slices(model)
    ]
    table = pd.DataFrame(np.hstack(counts_by_tree), columns=model.categories)
    return table.reset_index(names="person")


def _simulate_trials(
    model: mpt.Model, condition: SimulatedCondition, rng: np.random.Generator
) -> pd.DataFrame:
    """Return a row per participant and item. Items rotate through the trees across participants."""
    theta = special.ndtr(condition.probits[..., None] + condition.item_effects[:, None])
    probabilities = multinomial.compute_category_probabilities(model, theta).clip(max=1)
    participants, items = np.indices(probabilities.shape[:2]).reshape(2, -1)
    tree_mask = ((participants + items) % len(model.trees))[:, None] == model.tree_of_category
    categories = rng.multinomial(1, probabilities[participants, items] * tree_mask).argmax(axis=1)
    return pd.DataFrame(
        {"person": participants, "item": items, "category": np.array(model.categories)[categories]}
    )
