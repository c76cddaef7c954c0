"""The sampling loop and the reparameterization during warm-up."""

import numpy as np
import pytest
from helpers.models import BINOMIAL_MODEL, fit_counts, simulate_binomial_counts

from mpt_nb.inference.mcmc import chains, sampler
from mpt_nb.inference.mcmc.chains import HMCChains

COUNTS = [[9, 1, 4, 6], [10, 0, 0, 10], [3, 7, 5, 5], [0, 10, 8, 2], [6, 4, 10, 0]]


@pytest.mark.parametrize("branch", ["beta", "trait_uncorrelated", "trait"])
def test_reparameterization_preserves_latent_values(branch, monkeypatch):
    reparameterize, differences = HMCChains._update_parameterization, []

    def record_differences(self, states):
        before = self._state.density.latent_values
        reparameterize(self, states)
        standardized_coordinates = np.repeat(
            self._state.position.local_block[None], chains.BLOCK_SIZE, axis=0
        )
        after = self._evaluate_states(standardized_coordinates).density.latent_values[0]
        differences.append((after - before) * self._target.active_mask.local_block)

    monkeypatch.setattr(HMCChains, "_update_parameterization", record_differences)
    assert fit_counts(BINOMIAL_MODEL, COUNTS, branch, effort="quick").diagnostics.converged.all()
    assert differences and np.abs(differences).max() < 1e-9


def test_transition_limit_accounts_for_leapfrog_steps(monkeypatch):
    warm_up, instances = HMCChains.run_warm_up, []

    def record_instance(self):
        instances.append(self)
        warm_up(self)

    monkeypatch.setattr(HMCChains, "run_warm_up", record_instance)
    monkeypatch.setattr(sampler, "MAX_GROUP_RHAT", 0.9)
    monkeypatch.setattr(sampler, "MAX_TRANSITIONS_PER_EFFECTIVE_DRAW", 20)
    monkeypatch.setattr(chains, "_TYPICAL_LEAPFROG_STEPS", 0.5)
    counts = simulate_binomial_counts(np.full((8, 2), 0.5), 20, np.random.default_rng(0))
    results = fit_counts(BINOMIAL_MODEL, counts, "bayes_pooled", effort="thorough")
    assert "at the cap" in results.diagnostics.message[0]
    [instance] = instances
    max_transitions = 20 * 4000  # the thorough effort has a target ESS of 4000
    assert instance.gradient_count / 0.5 == pytest.approx(max_transitions, rel=0.05)
    assert instance.transition_count < max_transitions / 4
