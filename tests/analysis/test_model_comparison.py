"""Tests of `likelihood_ratio_test` and `compare_models`."""

import numpy as np
import pytest
from helpers.models import BINOMIAL_MODEL, make_data
from helpers.studies import get_reference_path, read_study
from scipy import optimize, stats

import mpt_nb as mpt

EQUAL_R = "r[young] = r[old]"


def test_statistics_match_multitree_for_bayen_1990():
    model, data = read_study("bayen1990")
    [test_row] = mpt.likelihood_ratio_test(model, data, EQUAL_R).itertuples()
    assert (test_row.value, test_row.df, test_row.method) == (
        pytest.approx(3.7663, abs=0.001),
        1,
        "χ²",
    )
    [young_row] = mpt.compare_models({"young": model}, data.select("young")).itertuples()
    assert [young_row.G2, young_row.log_likelihood, young_row.aic] == pytest.approx(
        [0.00731, -673.97963, 1353.95926], abs=0.001
    )


def compute_g_statistic(table):
    return stats.chi2_contingency(table, correction=False, lambda_=0).statistic


def test_likelihood_ratio_tests_of_equalities_constants_and_orders():
    data = make_data(BINOMIAL_MODEL, [[30, 20, 20, 30], [10, 40, 25, 25]], "ab")
    equality_table = mpt.likelihood_ratio_test(BINOMIAL_MODEL, data, "p = q")
    assert list(equality_table.value) == pytest.approx(
        [compute_g_statistic([[30, 20], [20, 30]]), compute_g_statistic([[10, 40], [25, 25]])]
    )
    [constant_row] = mpt.likelihood_ratio_test(BINOMIAL_MODEL, data, "p[a] = .5").itertuples()
    assert (constant_row.condition, constant_row.p) == (
        "a",
        pytest.approx(stats.power_divergence([30, 20], lambda_=0).pvalue),
    )
    violated_row, satisfied_row = mpt.likelihood_ratio_test(
        BINOMIAL_MODEL, data, "p < q", samples=4000
    ).itertuples()
    assert violated_row.p == pytest.approx(equality_table.p[0] / 2, abs=0.012)
    assert violated_row.method == "parametric bootstrap"
    assert (satisfied_row.value, satisfied_row.p) == (pytest.approx(0, abs=1e-6), 1)
    one_sided_table = mpt.likelihood_ratio_test(
        BINOMIAL_MODEL.restrict("q < p"), data, "p = q", samples=4000
    )
    assert one_sided_table.p[0] == pytest.approx(equality_table.p[0] / 2, abs=0.012)
    with pytest.raises(mpt.InputError, match="nothing to test"):
        mpt.likelihood_ratio_test(BINOMIAL_MODEL.restrict("p = q"), data, "q = p")


@pytest.mark.parametrize("hypothesis", ["p[a] / q[a] = p[b] / q[b]", "q[a] / q[b] = p[a] / p[b]"])
def test_equal_ratios_match_direct_optimization(hypothesis):
    counts = np.array([[70, 30, 40, 60], [45, 55, 38, 62]])
    heads, tails = counts.reshape(4, 2).T

    def compute_g2(x):
        theta = np.array([x[0] * x[2], x[0], x[1] * x[2], x[1]])
        return 2 * (heads @ np.log(heads / 100 / theta) + tails @ np.log(tails / 100 / (1 - theta)))

    minimum = optimize.minimize(
        compute_g2, [0.4, 0.4, 1.4], bounds=[(0.1, 0.5), (0.1, 0.5), (0.5, 1.9)]
    )
    [row] = mpt.likelihood_ratio_test(
        BINOMIAL_MODEL, make_data(BINOMIAL_MODEL, counts, "ab"), hypothesis
    ).itertuples()
    assert (row.value, row.df) == (pytest.approx(minimum.fun, abs=1e-4), 1)


def test_fia_matches_closed_forms():
    data = make_data(BINOMIAL_MODEL, [[10, 15, 30, 45]])
    models = {
        "free": BINOMIAL_MODEL,
        "equal": BINOMIAL_MODEL.restrict("p = q"),
        "ordered": BINOMIAL_MODEL.restrict("p <= q"),
    }
    table = mpt.compare_models(models, data).set_index("model")
    log_volumes = np.log(
        [np.pi**2 * np.sqrt(0.25 * 0.75), np.pi, np.pi**2 * np.sqrt(0.25 * 0.75) / 2]
    )
    expected_penalty = table.parameters / 2 * np.log(100 / (2 * np.pi)) + log_volumes
    assert list(table.fia + table.log_likelihood) == pytest.approx(list(expected_penalty), abs=2e-3)
    assert table.fia_minimum_n["free"] == np.ceil(
        2 * np.pi * np.exp(2 * (log_volumes[1] - log_volumes[2]))
    )
    assert table.bic["equal"] == pytest.approx(
        np.log(100) - 2 * (40 * np.log(0.4) + 60 * np.log(0.6))
    )


def test_fia_matches_wu_myung_and_batchelder_2010():
    """Reproduce their first example, which MPTinR's manual gives as "12.61... or 12.62...".

    With a million samples, MPTinR's port of their algorithm gives 12.6198 ± .003.
    """
    model = mpt.read_model(
        *(
            get_reference_path("model-files", "mptinr", f"wmb.ex1.{suffix}")
            for suffix in ("model", "restr")
        )
    )
    data = make_data(model, [[250, 0, 0, 250, 0, 0, 500, 0, 0]])
    [row] = mpt.compare_models({"ex1": model}, data).itertuples()
    assert row.fia + row.log_likelihood == pytest.approx(12.6198, abs=0.003)


def test_fia_is_nan_below_minimum_trial_count():
    models = {
        "free": BINOMIAL_MODEL.restrict("p < .01"),
        "fixed": BINOMIAL_MODEL.restrict(["p = .005"]),
    }
    table = mpt.compare_models(models, make_data(BINOMIAL_MODEL, [[0, 5, 2, 3]]))
    assert (table.n < table.fia_minimum_n).all()
    assert list(table.fia.isna()) == [True, False] and table.aic.notna().all()
