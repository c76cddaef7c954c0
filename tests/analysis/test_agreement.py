"""Tests of the agreement between branches."""

import pandas as pd
import pytest
from helpers.studies import get_reference_path

import mpt_nb as mpt


def test_concordances_match_singmann_2018():
    """Reproduce the concordances of Singmann et al. (2018) from their recorded estimates."""
    table = pd.read_csv(get_reference_path("studies", "roc6", "group.csv"))
    agreement = mpt.agreement(table, core=["Dn", "Do", "g"])
    expected_ccc_by_parameter = {
        "Dn": 0.9149,
        "Do": 0.9631,
        "g": 0.8459,
        "q_1": 0.8788,
        "q_2": 0.8948,
        "q_5": 0.9855,
        "q_6": 0.9429,
        "r_1": 0.731,
        "r_2": 0.6975,
        "r_6": 0.8887,
    }
    assert (
        agreement.by_parameter.set_index("parameter").ccc.round(4).to_dict()
        == expected_ccc_by_parameter
    )
    branches = [
        "ml_pooled",
        "bayes_pooled",
        "ml_individual",
        "ml_parametric_bootstrap",
        "bayes_individual",
        "beta",
        "trait",
        "trait_uncorrelated",
    ]
    assert agreement.by_branch.pivot(index="core", columns="branch", values="ccc")[branches].round(
        4
    ).to_numpy().tolist() == [
        [0.9811, 0.9826, 0.9827, 0.9824, 0.9674, 0.9902, 0.9731, 0.969],
        [0.9668, 0.9685, 0.9557, 0.956, 0.9598, 0.9738, 0.957, 0.9116],
    ]


def test_agreement_accepts_a_data_frame():
    table = pd.DataFrame(
        {
            "branch": list("aaabbb"),
            "parameter": "x",
            "lag": [0.5, 1.5, 2.5] * 2,
            "estimate": [0.1, 0.2, 0.3, 0.2, 0.3, 0.4],
            "se": [1, 1, 1, 2, 2, 4],
        }
    )
    agreement = mpt.agreement(table.reset_index())
    assert list(agreement.pairs.iloc[0][["ccc", "rmsd", "largest"]]) == pytest.approx(
        [4 / 7, 0.1, 0.1]
    )
    assert list(agreement.se_ratios.ratio) == [0.5, 0.5, 0.25, 1, 1, 1]


def test_agreement_accepts_several_studies(mixed_design_results):
    results = mixed_design_results.select(aggregation="apart")
    agreement = mpt.agreement({"one": results, "two": results}, core="p")
    assert set(agreement.pairs.n) == {4}
    assert list(agreement.by_parameter.core) == [True, True, False, False]
    assert list(agreement.fit.data_set) == ["one, young", "one, old", "two, young", "two, old"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"branch": ["a", "a"], "estimate": [0.1, 0.2]}, "one estimate per branch"),
        ({"branch": ["a"], "estimate": [0.1]}, "at least two branches, got 1"),
        ({"branch": ["a", "b"]}, "got one without estimate"),
        ({"branch": ["a", "b"], "estimate": ["0,1", "0,2"]}, "`estimate` must be numeric"),
    ],
)
def test_agreement_with_invalid_table_raises_input_error(columns, message):
    with pytest.raises(mpt.InputError, match=message):
        mpt.agreement(pd.DataFrame(columns).assign(parameter="x"))
