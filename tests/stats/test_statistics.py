import numpy as np
import pytest
from helpers.models import BINOMIAL_MODEL, RECOGNITION_MODEL, make_data
from scipy import special, stats

import mpt_nb as mpt
from mpt_nb.expressions.parser import parse_expression
from mpt_nb.stats.contrasts import estimate_contrasts
from mpt_nb.stats.estimates import PosteriorEstimates
from mpt_nb.stats.predictive import run_predictive_checks
from mpt_nb.stats.terms import ContrastTerm, Hypothesis


def test_posterior_difference_p_is_twice_the_smaller_tail():
    rng = np.random.default_rng(0)
    first_posterior, second_posterior = (
        PosteriorEstimates(rng.normal(mean, 0.05, (1, draw_count)), 0)
        for mean, draw_count in [(0.6, 40_000), (0.5, 25_000)]
    )
    terms = {name: ContrastTerm(source, np.zeros((1, 1), int)) for source, name in enumerate("ab")}
    difference = estimate_contrasts(
        Hypothesis(parse_expression("a - b")), terms, [first_posterior, second_posterior], 0.95
    )
    assert difference["se"] == pytest.approx(0.05 * 2**0.5, rel=0.02)
    assert difference["p"] == pytest.approx(2 * stats.norm.sf(2**0.5), abs=0.01)


def test_t1_and_t2_follow_their_definitions():
    counts = np.array([[3, 7, 0, 4], [6, 2, 0, 9], [5, 5, 0, 2]])
    theta = np.array([[0.4, 0.1], [0.7, 0.2], [0.5, 0.3]])
    probabilities = np.stack([theta, 1 - theta], axis=-1)
    trial_counts = counts.reshape(3, 2, 2).sum(axis=-1)
    expected = (trial_counts[..., None] * probabilities).reshape(3, 4)
    multinomial_covariance = np.zeros((4, 4))
    for participant, tree in np.ndindex(3, 2):
        distribution = stats.multinomial(
            trial_counts[participant, tree], probabilities[participant, tree]
        )
        multinomial_covariance[2 * tree : 2 * tree + 2, 2 * tree : 2 * tree + 2] += (
            distribution.cov() / 3
        )
    implied_covariance = np.cov(expected.T) + 2 / 3 * multinomial_covariance
    t2 = (
        (np.cov(counts.T) - implied_covariance) ** 2
        / np.outer(*[np.diag(implied_covariance) ** 0.5] * 2)
    ).sum()

    log_odds = special.logit(theta.T)[:, None]
    checks, participant_check, _ = run_predictive_checks(
        BINOMIAL_MODEL, counts, log_odds, None, np.random.default_rng(0), lambda _: None
    )
    t1 = 2 * special.rel_entr(counts.mean(axis=0), expected.mean(axis=0)).sum()
    assert (checks["T1"].value, checks["T2"].value) == pytest.approx((t1, t2))
    assert participant_check.value == pytest.approx(
        2 * special.rel_entr(counts, expected).sum(axis=1)
    )


def test_predictive_p_is_the_proportion_of_larger_replicates():
    log_odds, rng = np.zeros((2, 20_000, 1)), np.random.default_rng(0)
    checks, *_ = run_predictive_checks(
        BINOMIAL_MODEL, np.array([[7, 3, 0, 0]]), log_odds, None, rng, lambda _: None
    )
    assert checks["T1"].p == pytest.approx(2 * stats.binom.sf(7, 10, 0.5), abs=0.01)


def test_unidentified_model_error_names_the_parameters():
    model = mpt.read_model("t yes a*b\nt no 1-a*b\nu up c\nu down 1-c")
    with pytest.raises(mpt.InputError, match="different values of a, b give"):
        mpt.multiverse(model, make_data(model, [[1, 2, 3, 4]]))
    mpt.check_identified(model.restrict("a = b"))


def test_empty_tree_error_names_the_unidentified_condition():
    data = make_data(RECOGNITION_MODEL, [[5, 2, 1, 6], [5, 2, 0, 0]], conditions="ab")
    with pytest.raises(
        mpt.InputError, match="in condition 'b': no participant has trials in 'new'"
    ):
        mpt.multiverse(RECOGNITION_MODEL, data)
