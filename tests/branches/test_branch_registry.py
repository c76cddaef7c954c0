"""Test that each registry entry supplies what the methods text and the prior draws need."""

from dataclasses import replace
from importlib import import_module

import pytest
from helpers.models import BINOMIAL_MODEL, fit_counts

import mpt_nb as mpt
from mpt_nb.branches.registry import BRANCHES
from mpt_nb.distributions.priors import describe_prior_components
from mpt_nb.reporting.references import format_citation


def describe_branch_priors(priors, *branch_names):
    components = [part for name in branch_names for part in BRANCHES[name].prior_components]
    return describe_prior_components(priors, components)


@pytest.mark.parametrize("name", BRANCHES)
def test_references_match_citations_in_method_description(name):
    branch = BRANCHES[name]
    citation_text = branch.method_description.partition(" (")[2].removesuffix(")")
    assert citation_text == "; ".join(map(format_citation, branch.references))


@pytest.mark.parametrize("name", BRANCHES)
def test_only_bayesian_branches_define_prior_sampler(name):
    module = import_module(f"mpt_nb.branches.{name}")
    assert hasattr(module, "sample_prior_estimates") == (BRANCHES[name].framework == "Bayesian")


def test_bayesian_branch_without_prior_components_raises_value_error():
    with pytest.raises(ValueError, match="`prior_components` must not be empty"):
        replace(BRANCHES["beta"], prior_components=())


def test_shared_priors_are_described_once_in_field_order():
    priors = mpt.Priors(mu_mean={"g": 0.5}, low=1, lkj=2)
    assert describe_branch_priors(priors, "trait", "crossed", "beta") == [
        "Gamma(shape 1, rate 0.1) between 1 and ∞ for α and β",
        "Normal([0.5 for g, else 0], SD 1) for the probits' means",
        "half-Cauchy(1) for the SDs of uncorrelated probits",
        "half-Cauchy(1) and LKJ(2) for the SDs and correlations of correlated probits",
    ]


def test_citation_in_condition_name_adds_no_reference():
    conditions = ["Klauer, 2010", "control"]
    text = mpt.methods(
        fit_counts(BINOMIAL_MODEL, [[3, 2, 1, 4]] * 2, "ml_pooled", conditions=conditions)
    )
    paragraph, *references = text.split("\n\n")
    assert "Klauer, 2010" in paragraph
    assert references == []
