"""Tests of the calibration code. `python -m calibration` runs the calibration itself."""

import json
from dataclasses import replace

import numpy as np
import pytest

from calibration import populations, summary
from calibration.design import CELLS, CalibrationCell
from mpt_nb import BRANCHES, Priors
from mpt_nb.branches import bayes_pooled
from mpt_nb.distributions.priors import PRESETS


def write_replications(cell, replications, output_directory):
    cell.get_path(output_directory).write_text("\n".join(map(json.dumps, replications)))


def test_rank_cells_cover_every_bayesian_branch():
    actual = {cell.branches for cell in CELLS if cell.study == "ranks"}
    assert actual == {name for name, branch in BRANCHES.items() if branch.framework == "Bayesian"}


def test_uniformity_test_rejects_uniform_ranks_at_nominal_rate():
    rng, replication_count = np.random.default_rng(0), 400
    ranks = (rng.integers(100, size=30) for _ in range(replication_count))
    p_values = np.array(list(map(summary.compute_uniformity_p_value, ranks)))
    for alpha in (0.05, 0.5):
        se = (alpha * (1 - alpha) / replication_count) ** 0.5
        assert (p_values <= alpha).mean() == pytest.approx(alpha, abs=3 * se)


def test_prior_correlations_have_theoretical_variance():
    """Correlations are uniform under the inverse Wishart. LKJ has the variance 1/(2η + S − 1)."""
    model, rng = populations.load_model("pair_clustering"), np.random.default_rng(1)
    for priors, expected_variance in ((Priors(), 1 / 3), (PRESETS["weakly_informative"], 1 / 6)):
        correlations = [
            populations.sample_from_prior(model, "trait", priors, rng).true_values["correlation"]
            for _ in range(800)
        ]
        assert np.var(correlations) == pytest.approx(expected_variance, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("count_multiplier", [1, 4])
def test_rank_test_detects_overconfident_posterior(count_multiplier, monkeypatch, tmp_path):
    original_fit = bayes_pooled.fit

    def fit_multiplied_counts(request):
        return original_fit(replace(request, counts=count_multiplier * request.counts))

    monkeypatch.setattr(bayes_pooled, "fit", fit_multiplied_counts)
    for cell in (
        CalibrationCell("ranks", "two_high_threshold", "bayes_pooled", "default", 40),
        CalibrationCell("errors", "two_high_threshold", "all", "alike", 2),
    ):
        write_replications(cell, map(cell.run_replication, range(cell.replication_count)), tmp_path)
    summary.print_report(tmp_path)
    _, is_calibrated = summary.summarize_ranks(summary.read_study_rows(tmp_path, "ranks"))
    assert is_calibrated == (count_multiplier == 1)


@pytest.mark.parametrize(("rate", "should_pass"), [(0.05, True), (0.1, False)])
def test_excessive_false_verdict_rate_fails_calibration(rate, should_pass, tmp_path):
    cell = CalibrationCell("verdicts", "ratio_alike", "default", "null", 100)
    replications = (
        [
            {"branch": branches, "measure": measure, "value": float(index < 100 * rate)}
            for branches in ("nine", "ml")
            for measure in ("false verdict", "false lead", "no verdict")
        ]
        for index in range(cell.replication_count)
    )
    write_replications(cell, replications, tmp_path)
    assert summary.print_report(tmp_path) == should_pass
