import numpy as np
import pandas as pd
import pytest
from helpers.models import BINOMIAL_MODEL, fit_counts
from hypothesis import given, settings
from hypothesis import strategies as st

import mpt_nb as mpt
from mpt_nb.data.participant_expressions import compute_exclusion_mask
from mpt_nb.planning.plan import MultiversePlan
from mpt_nb.results.jobs import Job
from mpt_nb.results.settings import parse_settings

TABLE = pd.DataFrame(
    [[9, 1, 5, 5], [2, 8, 6, 4], [5, 5, 0, 0], [40, 0, 0, 40]], columns=BINOMIAL_MODEL.categories
).assign(
    id=["a", "b", "7", "d"], age=[20, 70, None, 30], **{"first language": ["de", "en", None, "de"]}
)
DATA = mpt.read_data(TABLE, BINOMIAL_MODEL, "id")


@pytest.mark.parametrize(
    ("rule", "excluded_ids"),
    [
        ("age > 60", "b"),
        ("age != 20", "bd"),
        ("20 < age <= 30", "d"),
        ("rate[heads2] < .55", "ad"),
        ("trials < 20 or trials[first] == 40", "7d"),
        ("heads1 / (heads1 + tails1) >= .9 & not age = 30", "a"),
        ("(id = '7' | age > 60) and heads1 > 2", "7"),
        ('`first language` != "de"', "b"),
    ],
)
def test_rule_excludes_the_expected_participants(rule, excluded_ids):
    results = mpt.multiverse(
        BINOMIAL_MODEL, DATA, branches="ml_pooled", exclusions={"none": None, "rule": rule}
    )
    assert "".join(results.exclusions.id) == excluded_ids
    assert list(results.estimates.n) == [4, 4, 4 - len(excluded_ids), 4 - len(excluded_ids)]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("age", "must be a logical expression"),
        ("age > 60 and heads1", "must be a logical expression"),
        ("aeg > 60", "Did you mean 'age'"),
        ("id = 7", "text can only be compared with text"),
        ("id = 'A'", "no id 'A'. Did you mean 'a'"),
        ("id + 1 > 2", "text can only"),
        ("rate[heads] > 0", "no category 'heads'"),
        ("__import__('os').system('true') > 0", "syntax error"),
        ("age.mean() > 1", "syntax error"),
    ],
)
def test_invalid_rule_raises(rule, message):
    with pytest.raises(mpt.InputError, match=message):
        mpt.multiverse(BINOMIAL_MODEL, DATA, branches="ml_pooled", exclusions=rule)


RULE_TOKENS = [
    *"()<>=+-*/^&|,'`[] 01",
    "age",
    "id",
    " and ",
    " or ",
    "not ",
    "rate[heads1]",
    "trials",
    "'a'",
]


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.lists(st.sampled_from(RULE_TOKENS), max_size=9).map("".join))
def test_any_rule_returns_mask_or_raises_input_error(rule):
    try:
        assert compute_exclusion_mask(rule, BINOMIAL_MODEL, DATA, np.ones(4)).shape == (4,)
    except mpt.InputError as error:
        assert "The exclusion" in str(error)


def test_misfit_is_tested_under_each_universes_restrictions():
    restriction_sets = {"free": [], "equal": ["p = q"]}
    results = mpt.multiverse(
        BINOMIAL_MODEL,
        DATA,
        branches="ml_pooled",
        restrictions=restriction_sets,
        exclusions="misfit",
    )
    assert results.exclusions.to_dict("records") == [
        {"restriction": "equal", "condition": "all", "id": "d"}
    ]
    assert results.estimates.estimate.iloc[-1] == pytest.approx(27 / 50)


def test_identical_universes_are_computed_once(monkeypatch):
    executed_branches, original_run = [], Job.run
    monkeypatch.setattr(
        Job,
        "run",
        lambda job, *args: executed_branches.append(job.branch.name) or original_run(job, *args),
    )
    results = mpt.multiverse(
        BINOMIAL_MODEL,
        DATA,
        branches=["ml_pooled", "bayes_pooled"],
        priors=["default", "arnold2015", "weakly_informative"],
        exclusions={"none": None, "nobody": "age > 99", "old": "age > 60"},
        effort="quick",
    )
    assert sorted(executed_branches) == ["bayes_pooled"] * 4 + ["ml_pooled"] * 2
    assert len(results.estimates) == 2 * 9 * 2
    assert list(results.estimates.columns[:4]) == ["branch", "prior", "exclusion", "condition"]
    expected = fit_counts(
        BINOMIAL_MODEL, DATA.counts, "bayes_pooled", priors="weakly_informative", effort="quick"
    ).estimates
    actual = results.select(prior="weakly_informative", exclusion="none").estimates
    pd.testing.assert_frame_equal(actual[2:].reset_index(drop=True), expected)


def test_rule_that_excludes_entire_condition_is_reported_in_diagnostics():
    results = fit_counts(
        BINOMIAL_MODEL, DATA.counts, "ml_pooled", conditions="aaab", exclusions="trials > 50"
    )
    assert list(results.diagnostics.message) == ["", "No participant is left in b."]


def test_input_error_names_its_universe():
    with pytest.raises(mpt.InputError, match=r"With the restrictions 'typo'.*no parameter 'z'"):
        fit_counts(BINOMIAL_MODEL, DATA.counts, restrictions={"free": [], "typo": "z = p"})


def test_formula_invalid_in_one_universe_does_not_affect_others():
    rules = {"none": None, "english": "`first language` = 'en'"}
    settings = parse_settings("trait", exclusions=rules, predictors="p ~ `first language`")
    full_sample_job, subset_job = MultiversePlan(BINOMIAL_MODEL, DATA, settings).initial_jobs
    assert (
        len(full_sample_job.participant_indices) == 3
        and "does not vary" in subset_job.run(print).message
    )


def test_prior_invalid_in_one_universe_raises_before_fitting():
    priors = mpt.Priors(wishart_scale=np.eye(2))
    with pytest.raises(mpt.InputError, match=r"With the restrictions 'equal'.*wishart_scale"):
        fit_counts(
            BINOMIAL_MODEL, DATA.counts, priors=priors, restrictions={"free": [], "equal": "p = q"}
        )
