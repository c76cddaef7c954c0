"""Posterior draws of a population distribution, from which new participants can be sampled.

Under order restrictions, the population is a distribution of the auxiliary parameters, which
`OrderTransform.to_parameters` maps to the model's parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy import special

from mpt_nb.distributions import moments
from mpt_nb.models.order_transform import OrderTransform

ParameterDraws = Float[np.ndarray, "parameter draw"]
ParticipantValues = Float[np.ndarray, "parameter draw participant"]
INTEGRATION_POINT_COUNT = 1024  # simulated participants per draw in an integral over the population
_MAX_CHUNK_SIZE = 2**17  # draws × participants
_PROBIT_CLIP_MARGIN = 1e-15


@dataclass(frozen=True)
class _PopulationDrawsBase:
    """Indexing by draw, which is the last axis of every field except `predictors`."""

    def __len__(self) -> int:
        return getattr(self, fields(self)[0].name).shape[-1]

    def select_draws(self, indices: slice | np.ndarray) -> Self:
        selected_fields = {
            name: array[..., indices] for name, array in vars(self).items() if name != "predictors"
        }
        return replace(self, **selected_fields)

    def thin_draws(self, max_draws: int) -> Self:
        """Return at most `max_draws` evenly spaced draws."""
        return self.select_draws(
            np.linspace(0, len(self) - 1, min(max_draws, len(self))).astype(int)
        )


@dataclass(frozen=True)
class BetaPopulationDraws(_PopulationDrawsBase):
    """Draws of a population with independent beta distributions (Smith & Batchelder, 2010)."""

    alpha: ParameterDraws
    beta: ParameterDraws

    def sample_participants(
        self, participant_count: int, rng: np.random.Generator
    ) -> ParticipantValues:
        shape = (*self.alpha.shape, participant_count)
        return rng.beta(self.alpha[..., None], self.beta[..., None], shape)

    def sample_integration_points(
        self, point_count: int = INTEGRATION_POINT_COUNT
    ) -> ParticipantValues:
        """Return Monte Carlo points that are reproducible, as the first draw is their seed."""
        seed = self.alpha[:, :1].view(np.uint64).ravel()
        return self.sample_participants(point_count, np.random.default_rng(seed))

    def compute_mean(self, order: OrderTransform) -> ParameterDraws:
        """Return the population mean of each of the model's parameters."""
        # A parameter is linear in each of the auxiliary parameters, which are independent.
        return order.to_parameters(self.alpha / (self.alpha + self.beta))

    def compute_marginal_sds(self) -> tuple[ParameterDraws, ParameterDraws]:
        """Return the SDs on the probability and the probit scale, before any order transform."""
        return (
            moments.compute_beta_sd(self.alpha, self.beta),
            moments.compute_beta_probit_sd(self.alpha, self.beta),
        )


@dataclass(frozen=True)
class NormalPopulationDraws(_PopulationDrawsBase):
    """Draws of a population with multivariate normal probits (Klauer, 2010).

    Attributes:
        mu: The means of the probits.
        covariance_factor: A matrix F such that F Fᵀ is the covariance of the probits.
    """

    mu: ParameterDraws
    covariance_factor: Float[np.ndarray, "parameter direction draw"]

    def sample_participants(
        self, participant_count: int, rng: np.random.Generator
    ) -> ParticipantValues:
        shape = (len(self), self.covariance_factor.shape[1], participant_count)
        return self._transform_standard_normals(rng.standard_normal(shape))

    def sample_integration_points(
        self, point_count: int = INTEGRATION_POINT_COUNT
    ) -> ParticipantValues:
        """Return quasi-Monte Carlo points, which cover the population evenly."""
        normals = _generate_sobol_normals(self.covariance_factor.shape[1], point_count)
        return self._transform_standard_normals(normals)

    def _transform_standard_normals(self, normals: np.ndarray) -> ParticipantValues:
        """Return Φ(mean + `covariance_factor` × `normals`) for each draw."""
        deviations = (self.covariance_factor.transpose(2, 0, 1) @ normals).swapaxes(0, 1)
        return special.ndtr(self._compute_probit_means(normals.shape[-1]) + deviations)

    def _compute_probit_means(self, participant_count: int) -> np.ndarray:
        return self.mu[..., None]

    @property
    def sigma(self) -> ParameterDraws:
        """The SDs of the probits."""
        return np.linalg.norm(self.covariance_factor, axis=1)

    def compute_median(self, order: OrderTransform) -> ParameterDraws:
        """Return the population median of each of the model's parameters."""
        return _transform_averages(self, order, special.ndtr(self.mu), np.median)

    def compute_mean(self, order: OrderTransform) -> ParameterDraws:
        """Return the population mean of each of the model's parameters."""
        auxiliary_means = moments.compute_probit_normal_mean(self.mu, self.sigma)
        return _transform_averages(self, order, auxiliary_means, np.mean)

    def compute_marginal_sds(self) -> tuple[ParameterDraws, ParameterDraws]:
        """Return the SDs on the probability and the probit scale, before any order transform."""
        return moments.compute_probit_normal_sd(self.mu, self.sigma), self.sigma


@dataclass(frozen=True)
class RegressionPopulationDraws(NormalPopulationDraws):
    """Draws of a probit regression, for a population with the sample's `predictors`.

    `mu` holds the means of the probits at average predictor values.
    """

    slopes: Float[np.ndarray, "parameter column draw"]
    predictors: Float[np.ndarray, "participant column"]

    def _compute_probit_means(self, participant_count: int) -> np.ndarray:
        """Return the linear predictor, cycling through the rows of `predictors`."""
        predictor_rows = np.resize(self.predictors, (participant_count, self.predictors.shape[1]))
        return self.mu[..., None] + self.slopes.mT @ predictor_rows.T

    def sample_integration_points(
        self, point_count: int = INTEGRATION_POINT_COUNT
    ) -> ParticipantValues:
        """Return at least `point_count` points, equally many for each row of `predictors`."""
        sample_size = len(self.predictors)
        rounded_count = -(-point_count // sample_size) * sample_size
        normals = _generate_sobol_normals(self.covariance_factor.shape[1], point_count)
        shuffled_indices = np.random.default_rng(0).permuted(np.arange(rounded_count) % point_count)
        return self._transform_standard_normals(normals[:, shuffled_indices])

    def compute_mean(self, order: OrderTransform) -> ParameterDraws:
        """Return each parameter's population mean, averaged over the rows of `predictors`."""
        sigma, sum_of_means = self.sigma, np.zeros_like(self.mu)
        for row in self.predictors:
            sum_of_means += moments.compute_probit_normal_mean(self.mu + row @ self.slopes, sigma)
        return _transform_averages(self, order, sum_of_means / len(self.predictors), np.mean)


PopulationDraws = BetaPopulationDraws | NormalPopulationDraws


@cache
def _generate_sobol_normals(
    dimension_count: int, point_count: int
) -> Float[np.ndarray, "dimension point"]:
    """Return standard normal quantiles of scrambled Sobol (1967) points, in antithetic pairs."""
    from scipy.stats import qmc  # slow to import, and few models need it

    normals = special.ndtri(qmc.Sobol(dimension_count, rng=0).random(point_count // 2).T)
    return np.hstack([normals, -normals])


def integrate_over_population(
    population: PopulationDraws,
    order: OrderTransform,
    statistic: Callable[[ParticipantValues], np.ndarray],
    point_count: int = INTEGRATION_POINT_COUNT,
) -> np.ndarray:
    """Evaluate `statistic` on `point_count` simulated participants for each draw of `population`.

    `statistic` receives the model's parameters for a chunk of draws, and must return an array
    whose last axis is the draw.
    """
    draws_per_chunk = max(1, _MAX_CHUNK_SIZE // point_count)
    chunk_results = []
    for start in range(0, len(population), draws_per_chunk):
        chunk = population.select_draws(slice(start, start + draws_per_chunk))
        chunk_results.append(
            statistic(order.to_parameters(chunk.sample_integration_points(point_count)))
        )
    return np.concatenate(chunk_results, axis=-1)


def _transform_averages(
    population: NormalPopulationDraws,
    order: OrderTransform,
    auxiliary_averages: ParameterDraws,
    average: Callable[..., np.ndarray],
) -> ParameterDraws:
    """Convert the auxiliary parameters' means or medians to those of the model's parameters.

    For a parameter that depends on several auxiliary parameters, their averages do not suffice, so
    `average` is evaluated on simulated participants.
    """
    averages = order.to_parameters(auxiliary_averages)
    if indices := order.dependent_indices:
        averages[indices] = integrate_over_population(
            population, order, lambda theta: average(theta[indices], axis=-1)
        )
    return averages


def _get_transformed_indices(order: OrderTransform) -> list[int]:
    """Return the indices of the parameters that `order` reparameterizes."""
    return [order.parameters.index(step.name) for step in order.steps]


def compute_probits(theta: np.ndarray) -> np.ndarray:
    """Return Φ⁻¹(`theta`), clipped so that it is finite at 0 and 1."""
    return special.ndtri(theta.clip(_PROBIT_CLIP_MARGIN, 1 - _PROBIT_CLIP_MARGIN))


def compute_standard_deviations(
    population: PopulationDraws, order: OrderTransform
) -> dict[str, ParameterDraws]:
    """Return the parameters' population SDs on the scales "probability" and "probit"."""
    sds_by_scale = np.array(population.compute_marginal_sds())
    if indices := _get_transformed_indices(order):
        sds_by_scale[:, indices] = integrate_over_population(
            population,
            order,
            lambda theta: np.std([theta[indices], compute_probits(theta[indices])], axis=-1),
        )
    return dict(zip(("probability", "probit"), sds_by_scale, strict=True))


def compute_probit_correlations(
    population: NormalPopulationDraws, order: OrderTransform
) -> Float[np.ndarray, "draw parameter parameter"]:
    """Return the population correlation matrix of the parameters' probits for each draw."""

    def compute_cross_products(theta: ParticipantValues) -> np.ndarray:
        centered = compute_probits(theta) - compute_probits(theta).mean(axis=-1, keepdims=True)
        return np.einsum("jdp,kdp->jkd", centered, centered, optimize=True)

    if order:
        cross_products = integrate_over_population(
            population, order, compute_cross_products
        ).transpose(2, 0, 1)
    else:
        covariance_factor = population.covariance_factor.transpose(2, 0, 1)
        cross_products = covariance_factor @ covariance_factor.mT
    scale = np.linalg.diagonal(cross_products) ** -0.5
    return cross_products * scale[:, None] * scale[..., None]


def compute_latent_correlations(
    population: NormalPopulationDraws, order: OrderTransform
) -> ParameterDraws:
    """Return the correlation of each parameter's probit with the first latent variable.

    That is the standard normal variable whose loadings are column 0 of `covariance_factor`.
    """
    r = population.covariance_factor[:, 0] / population.sigma
    if indices := _get_transformed_indices(order):
        latent_values = _generate_sobol_normals(
            population.covariance_factor.shape[1], INTEGRATION_POINT_COUNT
        )[0]

        def correlate_with_latent_values(theta: ParticipantValues) -> np.ndarray:
            probit_values = compute_probits(theta[indices])
            normalizer = INTEGRATION_POINT_COUNT * latent_values.std() * probit_values.std(axis=-1)
            return probit_values @ latent_values / normalizer

        r[indices] = integrate_over_population(population, order, correlate_with_latent_values)
    return r


# For saved runs: each class's stored name, and the attribute of each of its stored fields.
_NORMAL_FIELDS = {"mu": "mu", "root": "covariance_factor"}
STORED_POPULATIONS: tuple[tuple[str, type, dict[str, str]], ...] = (
    ("Beta", BetaPopulationDraws, {"alpha": "alpha", "beta": "beta"}),
    ("Normal", NormalPopulationDraws, _NORMAL_FIELDS),
    (
        "Regression",
        RegressionPopulationDraws,
        _NORMAL_FIELDS | {"slopes": "slopes", "predictors": "predictors"},
    ),
)
