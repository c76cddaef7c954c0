"""Measure a direct NumPyro implementation of `trait` or `beta`, sampled by NumPyro's NUTS.

Usage: numpyro_baseline.py {trait,beta}
It reads model.eqn and data.csv in the working directory, and writes result.json.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS, init_to_median

import mpt_nb as mpt
from mpt_nb.branches.common.correlated import compute_scaled_inverse_wishart_log_density

_THETA_MARGIN = 1e-15  # keeps log θ and log(1 − θ) finite
_LARGE_PARTICIPANT_COUNT = 100  # from this size on, the chains are shorter
# After a first run of this length, one-time costs are negligible and the second run is skipped.
_MAX_REPEATED_SECONDS = 30


def add_likelihood(model: mpt.Model, counts: np.ndarray, theta: jax.Array) -> None:
    """Add the multinomial log-likelihood for `theta` of shape (participant, parameter)."""
    paths, theta = model.paths, theta.clip(_THETA_MARGIN, 1 - _THETA_MARGIN)
    log_products = jnp.log(theta) @ paths.successes.T + jnp.log1p(-theta) @ paths.failures.T
    path_probabilities = paths.constant * jnp.exp(log_products)
    category_probabilities = path_probabilities @ np.eye(counts.shape[1])[paths.category]
    numpyro.factor("counts", counts * jnp.log(category_probabilities))


def define_beta_model(model: mpt.Model, counts: np.ndarray) -> None:
    parameter_count = len(model.parameters)
    alpha = numpyro.sample("a", dist.Gamma(1, 0.1).expand([parameter_count]))
    beta = numpyro.sample("b", dist.Gamma(1, 0.1).expand([parameter_count]))
    numpyro.deterministic("estimate", alpha / (alpha + beta))
    theta = numpyro.sample("theta", dist.Beta(alpha, beta).expand([len(counts), parameter_count]))
    add_likelihood(model, counts, theta)


def define_trait_model(model: mpt.Model, counts: np.ndarray) -> None:
    parameter_count = len(model.parameters)
    mu = numpyro.sample("mu", dist.Normal().expand([parameter_count]))
    cholesky_factor = numpyro.sample("root", dist.LKJCholesky(parameter_count, 1.0))
    # The masked half-normal only initializes the chains. The factor supplies the density.
    sigma = numpyro.sample("sigma", dist.HalfNormal().expand([parameter_count]).mask(False))
    log_prior = compute_scaled_inverse_wishart_log_density(
        sigma, cholesky_factor, jnp.float64(parameter_count)
    )
    numpyro.factor("wishart", log_prior)
    scores = numpyro.sample("scores", dist.Normal().expand([len(counts), parameter_count]))
    numpyro.deterministic("estimate", jax.scipy.special.ndtr(mu))
    add_likelihood(model, counts, jax.scipy.special.ndtr(mu + sigma * (scores @ cholesky_factor.T)))


def compute_union_length(spans: list[tuple[float, float]], start_time: float) -> float:
    """Return the seconds after `start_time` that the possibly nested `spans` cover."""
    seconds, covered_until = 0.0, start_time
    for start, end in sorted(spans):
        seconds += max(end - max(start, covered_until), 0)
        covered_until = max(covered_until, end)
    return seconds


def main() -> None:
    numpyro.enable_x64()
    model = mpt.read_model("model.eqn")
    counts = mpt.read_data("data.csv", model, id="id").counts
    compile_spans: list[tuple[float, float]] = []

    def record_compile_span(event: str, start: float, end: float, **_: object) -> None:
        if "/compile/" in event:
            compile_spans.append((start, end))

    jax.monitoring.register_event_time_span_listener(record_compile_span)
    define_model = {"beta": define_beta_model, "trait": define_trait_model}[sys.argv[1]]
    warmup_count = 500 if len(counts) < _LARGE_PARTICIPANT_COUNT else 200
    mcmc = MCMC(
        NUTS(partial(define_model, model, counts), init_strategy=init_to_median),
        num_warmup=warmup_count,
        num_samples=2 * warmup_count,
        num_chains=2,
        chain_method="sequential",
        progress_bar=False,
    )
    for _ in range(2):
        compile_spans.clear()
        start_time = time.time()
        mcmc.run(jax.random.key(1))
        draws = np.asarray(mcmc.get_samples(group_by_chain=True)["estimate"])
        seconds = time.time() - start_time
        if seconds > _MAX_REPEATED_SECONDS:
            break
    seconds -= compute_union_length(compile_spans, start_time)
    sorted_draws = draws[..., np.argsort(model.parameters)].transpose(2, 0, 1)
    Path("result.json").write_text(json.dumps({"seconds": seconds, "draws": sorted_draws.tolist()}))


if __name__ == "__main__":
    main()
