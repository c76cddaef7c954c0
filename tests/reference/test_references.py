"""Comparisons with results that MPTmultiverse's authors recorded, and with published results."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers.gibbs import sample_pooled_posterior
from helpers.models import DEFAULT_BRANCHES
from helpers.studies import get_reference_path, read_study

import mpt_nb as mpt

pytestmark = pytest.mark.slow
parametrize_studies = pytest.mark.parametrize("study", ["kuhlmann2011", "smith2011", "roc6"])
BAYESIAN_BRANCHES = [
    name for name, branch in DEFAULT_BRANCHES.items() if branch.framework == "Bayesian"
]
WITHIN_BAYESIAN_TOLERANCE = (
    "abs(estimate - estimate_recorded) <= 0.2 * se_recorded and abs(se / se_recorded - 1) <= 0.15"
)
# The recorded values of these fits of roc6 have too much Monte Carlo error. Separate tests compare
# the fits with independent samplers.
INACCURATE_REFERENCE_FITS = [("bayes_pooled", "Dube_2012-P"), ("trait", "Heathcote_2006_e2")]


@cache
def fit_study(study, *branches, **settings):
    return mpt.multiverse(*read_study(study), branches=branches or None, progress=False, **settings)


def merge_with_reference(study, table_name, file_name, keys):
    """Join the result table `table_name` to the recorded rows in `file_name`, on `keys`.

    A recorded column whose name is in merged has the suffix `_recorded`. Assert that every recorded
    row has a match.
    """
    dtypes = dict.fromkeys(["condition", "condition1", "condition2", "id"], str)
    recorded = pd.read_csv(get_reference_path("studies", study, file_name), dtype=dtypes)
    actual = fit_study(study).tables[table_name]
    if study == "smith2011":  # its beta-MPT was recorded with other priors
        beta_rows = fit_study(study, "beta", priors="treebugs").tables[table_name]
        actual = pd.concat([actual.query("branch != 'beta'"), beta_rows])
    merged = recorded.merge(actual, on=keys, how="left", suffixes=("_recorded", ""))
    assert merged.converged.notna().all()
    return merged


def merge_group_estimates(study):
    return merge_with_reference(
        study, "estimates", "group.csv", ["branch", "condition", "parameter"]
    )


def assert_all_rows(rows, predicate):
    """Assert that `rows` is not empty and that the pandas expression `predicate` holds in each."""
    assert len(rows)
    failing_rows = rows[~rows.eval(predicate)]
    assert failing_rows.empty, failing_rows.to_string()


@parametrize_studies
def test_every_branch_converges(study):
    assert_all_rows(fit_study(study).diagnostics, "converged")


@parametrize_studies
def test_pooled_ml_estimates_match_reference(study):
    assert_all_rows(
        merge_group_estimates(study).query("branch == 'ml_pooled'"),
        "abs(estimate - estimate_recorded) <= 0.001 and abs(se / se_recorded - 1) <= 0.02",
    )


@parametrize_studies
def test_individual_g2_does_not_exceed_reference(study):
    merged = merge_with_reference(study, "individual_fit", "individual_g2.csv", ["id"])
    assert_all_rows(merged.query("statistic == 'G2'"), "value <= G2 + 0.01")


def test_ml_means_of_identified_parameters_match_reference():
    rows = merge_group_estimates("smith2011").query(
        "branch.str.startswith('ml_') and parameter in ['C1', 'C2']"
    )
    assert_all_rows(rows, "abs(estimate - estimate_recorded) <= 0.001")


@pytest.mark.parametrize("study", ["kuhlmann2011", "smith2011"])
def test_bayesian_estimates_match_reference(study):
    assert_all_rows(
        merge_group_estimates(study).query("branch in @BAYESIAN_BRANCHES"),
        WITHIN_BAYESIAN_TOLERANCE,
    )


def test_bayesian_estimates_of_roc6_match_reference():
    """Compare all 530 estimates, except those of the two fits in `INACCURATE_REFERENCE_FITS`.

    Monte Carlo error alone can put one of so many estimates outside the tolerance. The estimates
    of that fit are then replaced by those of a longer run.
    """
    model, data = read_study("roc6")
    merged = merge_group_estimates("roc6").query("branch in @BAYESIAN_BRANCHES")
    assert len(merged) == 530
    for (branch, condition), rows in merged.groupby(["branch", "condition"]):
        if (branch, condition) in INACCURATE_REFERENCE_FITS:
            continue
        if not rows.eval(WITHIN_BAYESIAN_TOLERANCE).all():
            results = mpt.multiverse(
                model, data.select(condition), branches=branch, effort="thorough"
            )
            rows = rows.drop(columns=["estimate", "se"]).merge(
                results.estimates, on="parameter", how="left"
            )
        assert_all_rows(rows, WITHIN_BAYESIAN_TOLERANCE)


def test_pooled_posterior_of_dube_matches_gibbs_sampler():
    """The posterior of r_1 has a long tail. Its SD is .0216, and the recorded SD is .0256."""
    model, data = read_study("roc6")
    actual = fit_study("roc6").estimates.query(
        "branch == 'bayes_pooled' and condition == 'Dube_2012-P'"
    )
    counts, rng = data.select("Dube_2012-P").counts.sum(axis=0), np.random.default_rng(0)
    draws = sample_pooled_posterior(model, counts, actual.estimate, 200, 30_000, rng)
    assert_all_rows(
        actual.assign(estimate_recorded=draws.mean(0), se_recorded=draws.std(0)),
        WITHIN_BAYESIAN_TOLERANCE,
    )


def test_trait_posterior_of_heathcote_matches_numpyro_baseline():
    """Compare with 20,000 draws (ESS >= 2,700) of benchmarks/measured/numpyro_baseline.py.

    The recorded means of q_5, r_1 and Dn are .21, .19 and .19 SE from the means of those draws.
    """
    expected_mean_and_sd = {
        "Dn": (0.5181, 0.0550),
        "Do": (0.7099, 0.0372),
        "g": (0.4019, 0.0282),
        "q_1": (0.1456, 0.0300),
        "q_2": (0.4612, 0.0463),
        "q_5": (0.2874, 0.0430),
        "q_6": (0.0683, 0.0232),
        "r_1": (0.5224, 0.0689),
        "r_2": (0.6912, 0.0257),
        "r_6": (0.7266, 0.0446),
    }
    actual = fit_study("roc6").estimates.query(
        "branch == 'trait' and condition == 'Heathcote_2006_e2'"
    )
    mean, sd = np.transpose([expected_mean_and_sd[name] for name in actual.parameter])
    assert_all_rows(
        actual.assign(estimate_recorded=mean, se_recorded=sd), WITHIN_BAYESIAN_TOLERANCE
    )


@parametrize_studies
def test_fit_statistics_match_reference(study):
    merged = merge_with_reference(study, "fit", "fit.csv", ["branch", "condition", "statistic"])
    assert_all_rows(merged.query("branch in @BAYESIAN_BRANCHES"), "abs(p - p_recorded) <= 0.06")
    pooled = merged.query("branch == 'ml_pooled'")
    assert_all_rows(pooled, "abs(value - value_recorded) <= 0.001 and df == df_recorded")
    assert list(pooled.p) == pytest.approx(
        list(pooled.p_recorded.where(pooled.df > 0)), abs=0.001, nan_ok=True
    )


def test_differences_between_conditions_match_reference():
    keys = ["branch", "parameter", "condition1", "condition2"]
    merged = merge_with_reference("kuhlmann2011", "between", "between.csv", keys)
    assert_all_rows(merged.query("branch in @BAYESIAN_BRANCHES"), WITHIN_BAYESIAN_TOLERANCE)
    assert_all_rows(
        merged.query("branch == 'ml_pooled'"), "abs(estimate - estimate_recorded) <= 0.001"
    )


def test_estimates_match_table_2_of_arnold_bayen_and_smith_2015():
    published = {
        "beta": [0.64, 0.75, 0.94, 0.95],
        "trait": [0.72, 0.82, 0.95, 0.96],
        "ml_pooled": [0.67, 0.80, 0.94, 0.95],
    }
    estimates = fit_study("smith2011", *published, priors="arnold2015").estimates
    actual = estimates.pivot(index="branch", columns="parameter", values="estimate")
    np.testing.assert_allclose(
        actual.loc[list(published), ["P", "M", "C1", "C2"]], list(published.values()), atol=0.015
    )
    assert estimates.converged.all()


def test_estimates_of_bayen_1990_match_multitree():
    results = fit_study("bayen1990", "ml_pooled")
    actual = results.estimates.set_index(["condition", "parameter"]).rename({"a": "u"})
    published = {
        ("young", "c"): (0.44813, 0.06124),
        ("young", "r"): (0.50209, 0.07298),
        ("young", "u"): (0.25431, 0.02021),
        ("old", "c"): (0.41563, 0.08733),
        ("old", "r"): (0.25263, 0.06107),
        ("old", "u"): (0.15793, 0.01738),
    }
    np.testing.assert_allclose(
        actual.loc[list(published), ["estimate", "se"]], list(published.values()), atol=0.001
    )
    assert results.fit.value.sum() == pytest.approx(0.15539, abs=0.001)


def test_within_subject_estimates_of_riefer_2002_match_reference():
    """The reference has no SE for a trial in which a parameter estimate is on the boundary."""
    recorded = pd.read_csv(
        get_reference_path("studies", "riefer2002", "group.csv"), dtype={"trial": str}
    )
    model, data = read_study("riefer2002")
    data = data.subset(np.isin(data.condition_of_participant, recorded.condition))
    actual = mpt.multiverse(model, data, branches=recorded.branch.unique()).estimates
    keys = ["branch", "condition", "parameter", "trial"]
    merged = recorded.merge(actual, on=keys, how="left", suffixes=("_recorded", ""))
    assert_all_rows(merged, "converged")
    pooled = merged.query("branch == 'ml_pooled'")
    assert_all_rows(pooled, "abs(estimate - estimate_recorded) <= 0.001")
    assert_all_rows(pooled.dropna(subset="se_recorded"), "abs(se / se_recorded - 1) <= 0.02")
    assert_all_rows(merged.query("branch in @BAYESIAN_BRANCHES"), WITHIN_BAYESIAN_TOLERANCE)


def test_regression_of_arnold_2013_matches_treebugs():
    model, data = read_study("arnold2013")
    results = mpt.multiverse(
        model, data.select("encoding"), branches="trait", predictors="a ~ pc", effort="thorough"
    )
    actual = pd.concat([results.estimates.set_index("parameter"), results.slopes.set_index("term")])
    published = {
        "a": (0.597, 0.051),
        "b": (0.441, 0.047),
        "d1": (0.709, 0.144),
        "D1": (0.241, 0.026),
        "pc": (3.77, 1.65),
    }
    recorded = pd.DataFrame(published, ["estimate_recorded", "se_recorded"]).T
    assert_all_rows(recorded.join(actual), WITHIN_BAYESIAN_TOLERANCE)
