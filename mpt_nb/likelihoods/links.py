"""The probit and logit links, and the log-likelihood of latent values with an analytic gradient."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Float

from mpt_nb.likelihoods import likelihood
from mpt_nb.likelihoods.likelihood import Array, ModelArrays

THETA_FLOOR = 1e-100  # added to θ and 1 − θ, by which the gradient divides

LatentArray = Float[Array, "parameter chain participant"]
Link = Callable[[Array], tuple[Array, Array]]  # latent values → θ and 1 − θ


def compute_participant_log_likelihood(
    model_arrays: ModelArrays,
    counts: Float[Array, "category batch"],
    latent_values: LatentArray,
    link: Link,
) -> tuple[Float[Array, "chain participant"], LatentArray]:
    """Return the log-likelihood of each chain and participant, and the log-odds of θ.

    `link` maps `latent_values` to θ. The columns of `counts` are the flattened axes
    (chain, participant).
    """
    theta, theta_complement = (
        part.reshape(len(latent_values), -1) + THETA_FLOOR for part in link(latent_values)
    )
    log_likelihoods = _compute_log_likelihood(model_arrays, counts, theta, theta_complement)
    return log_likelihoods.reshape(latent_values.shape[1:]), jnp.log(
        theta / theta_complement
    ).reshape(latent_values.shape)


@jax.custom_vjp
def _compute_log_likelihood(
    model_arrays: ModelArrays, counts: Array, theta: Array, theta_complement: Array
) -> Array:
    return likelihood.compute_log_likelihood(
        counts, likelihood.compute_category_probabilities(model_arrays, theta, theta_complement)
    )


def _compute_value_and_residuals(
    model_arrays: ModelArrays, counts: Array, theta: Array, theta_complement: Array
) -> tuple[Array, Any]:
    category_probabilities, successes, failures = likelihood.compute_expected_counts(
        model_arrays, counts, theta, theta_complement
    )
    return likelihood.compute_log_likelihood(counts, category_probabilities), (
        successes / theta,
        failures / theta_complement,
    )


def _propagate_cotangent(
    gradients: tuple[Array, Array], cotangent: Array
) -> tuple[None, None, Array, Array]:
    return None, None, gradients[0] * cotangent, gradients[1] * cotangent


_compute_log_likelihood.defvjp(_compute_value_and_residuals, _propagate_cotangent)


def _build_symmetric_link(
    tail: Callable[[Array], Array], derivative: Callable[[Array, Array], Array]
) -> Link:
    """Return the inverse link of a symmetric distribution, accurate in both tails.

    `tail` maps |x| to the smaller of θ and 1 − θ. `derivative` maps x and θ(1 − θ) to dθ/dx.
    """

    @jax.custom_jvp
    def apply_link(latent_values: Array) -> tuple[Array, Array]:
        tail_probability = tail(jnp.abs(latent_values))
        return jnp.where(latent_values < 0, tail_probability, 1 - tail_probability), jnp.where(
            latent_values < 0, 1 - tail_probability, tail_probability
        )

    @apply_link.defjvp
    def differentiate_link(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Any, Any]:
        theta, theta_complement = apply_link(*primals)
        theta_tangent = derivative(*primals, theta * theta_complement) * tangents[0]
        return (theta, theta_complement), (theta_tangent, -theta_tangent)

    return apply_link


probit = _build_symmetric_link(
    lambda magnitude: lax.erfc(magnitude * 0.5**0.5) / 2,
    # The exponent has the same form as inside erfc, so that XLA evaluates it once for both.
    lambda latent_values, _: (
        jnp.exp(-((jnp.abs(latent_values) * 0.5**0.5) ** 2)) / (2 * jnp.pi) ** 0.5
    ),
)
logit = _build_symmetric_link(
    lambda magnitude: 1 / (1 + jnp.exp(magnitude)), lambda _, variance: variance
)
