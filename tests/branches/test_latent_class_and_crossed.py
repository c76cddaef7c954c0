"""Test the branches `latent_class` and `crossed`."""

import numpy as np
import pandas as pd
import pytest
from helpers.models import BINOMIAL_MODEL, RECOGNITION_MODEL, fit_counts, simulate_binomial_counts
from helpers.studies import read_study

import mpt_nb as mpt


def test_latent_class_recovers_two_classes():
    true_theta = np.repeat([[0.8, 0.3], [0.3, 0.6]], [70, 30], axis=0)
    counts = simulate_binomial_counts(true_theta, 60, np.random.default_rng(0))
    results = fit_counts(BINOMIAL_MODEL, counts, "latent_class")
    assert list(results.class_numbers.query("chosen").classes) == [2]
    classes = results.classes
    assert list(classes["size"]) == pytest.approx([0.7, 0.7, 0.3, 0.3], abs=1e-3)
    assert (abs(classes.estimate - [0.8, 0.3, 0.3, 0.6]) < 3 * classes.se).all()
    first_class_probability = results.memberships.query("`class` == 1").probability
    assert list(first_class_probability > 0.5) == [True] * 70 + [False] * 30
    # With certain memberships, the mean's variance is that of a mixture of two binomials.
    proportions = counts[:, ::2] / 60
    class_means = np.array([proportions[:70].mean(axis=0), proportions[70:].mean(axis=0)])
    variance = (
        0.21 * (class_means[0] - class_means[1]) ** 2
        + [0.7, 0.3] @ (class_means * (1 - class_means)) / 60
    )
    np.testing.assert_allclose(
        results.estimates[["estimate", "se"]].T,
        [proportions.mean(axis=0), np.sqrt(variance / 100)],
        rtol=1e-3,
    )


def test_single_class_equals_pooled_model():
    homogeneous_counts = mpt.simulate(RECOGNITION_MODEL, {"D": 0.6, "g": 0.4}, 30, 40).counts
    for counts, classes in ((homogeneous_counts, None), ([[19, 1, 1, 19], [9, 11, 10, 10]] * 3, 1)):
        pooled, mixture = (
            rows[["estimate", "se", "lower", "upper"]].to_numpy()
            for _, rows in fit_counts(
                RECOGNITION_MODEL, counts, "ml_pooled", "latent_class", classes=classes
            ).estimates.groupby("branch", sort=False)
        )
        np.testing.assert_array_equal(pooled, mixture)


def test_crossed_is_skipped_without_suitable_items():
    assert (
        "no items"
        in fit_counts(BINOMIAL_MODEL, [[1, 2, 3, 4]] * 3, "crossed").diagnostics.message[0]
    )
    items_nested_in_trees = pd.DataFrame(
        [
            (participant_id, item, answer)
            for participant_id in "ab"
            for item, answer in enumerate(RECOGNITION_MODEL.categories)
        ],
        columns=["id", "item", "answer"],
    )
    data = mpt.read_trials(
        items_nested_in_trees, RECOGNITION_MODEL, "id", response="answer", item="item"
    )
    [row] = mpt.multiverse(RECOGNITION_MODEL, data, branches="crossed").diagnostics.itertuples()
    assert row.status == "skipped" and "every tree" in row.message


@pytest.mark.slow
def test_crossed_recovers_participant_and_item_sds():
    population = mpt.People("trait", {"D": 0.6, "g": 0.3}, item_sd={"D": 0.3, "g": 0.7})
    data = mpt.simulate(RECOGNITION_MODEL, {"D": 0.6, "g": 0.45}, 60, 40, population)
    results = mpt.multiverse(RECOGNITION_MODEL, data, branches="crossed", effort="quick")
    sds = results.heterogeneity.query("scale != 'probability'")
    assert sds.converged.all() and list(sds.scale) == ["probit"] * 2 + ["item probit"] * 2
    assert (abs(sds.estimate - [0.6, 0.3, 0.3, 0.7]) < 2.5 * sds.se).all() and sds.se.max() < 0.1
    assert (abs(results.estimates.estimate - [0.6, 0.45]) < 2.5 * results.estimates.se).all()
    assert results.fit.p.between(0.05, 0.95).all()


@pytest.mark.slow
def test_crossed_converges_on_singmann_2013():
    results = mpt.multiverse(*read_study("singmann2013"), branches="crossed")
    assert results.diagnostics.converged.all()
    assert len(results.heterogeneity.query("scale == 'item probit'")) == 4
