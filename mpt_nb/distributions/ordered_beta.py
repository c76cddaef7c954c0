"""Independent beta distributions, truncated to the region that order restrictions allow."""

import numpy as np
from jaxtyping import Float
from scipy import special

from mpt_nb.models.order_transform import OrderTransform

_MIN_SWEEP_COUNT = 10


def sample_ordered_beta(
    order: OrderTransform,
    a: Float[np.ndarray, " parameter"],
    b: Float[np.ndarray, " parameter"],
    draw_count: int,
    rng: np.random.Generator,
) -> Float[np.ndarray, "parameter draw"]:
    """Return `draw_count` independent draws of Beta(`a`, `b`) parameters that satisfy `order`.

    Each draw is the final state of a separate Gibbs sampler, which samples the truncated full
    conditionals by inversion (Gelfand, Smith & Lee, 1992). A sequence of k ordered parameters
    mixes like a diffusion, in O(k²) sweeps.
    """
    theta = order.to_parameters(rng.beta(a, b, (draw_count, len(a))).T)
    indices = order.ordered_indices
    for _ in range(_MIN_SWEEP_COUNT + len(indices) ** 2):
        for index in indices:
            bounds = order.get_bounds(order.parameters[index], theta)
            lower, upper = (special.betainc(a[index], b[index], bound) for bound in bounds)
            quantile_levels = lower + (upper - lower) * rng.random(draw_count)
            theta[index] = special.betaincinv(a[index], b[index], quantile_levels).clip(*bounds)
    return theta
