"""Checks of each sentence of the methods text against the result tables."""

import re

from summaries.sentence_checks.registry import (
    PARTIAL_POOLING_BRANCHES,
    PER_PARTICIPANT_ML_BRANCHES,
    STATE_QUERIES,
    get_fits,
    is_rounded,
    parse_conditions,
    parse_fits,
    parse_list,
    register_check,
    select_universe,
)

import mpt_nb as mpt
from mpt_nb.results.settings import AXES
from mpt_nb.results.table_builders import merge_levels_into_names


def get_completed_fits(results):
    return results.diagnostics.query("status == 'done'")


def get_choices(results, axis):
    """Return the choices on `axis` that have a completed fit."""
    completed_fits = get_completed_fits(results)
    return (
        set(completed_fits[axis])
        if axis in completed_fits
        else set(getattr(results.settings, AXES[axis]))
    )


@register_check(
    "methods", "The data were the responses of <number> participants in the conditions <text>."
)
def check_sample(results, count, conditions):
    return int(count) == len(results.data) and parse_list(conditions) == set(
        results.data.conditions
    )


@register_check(
    "methods", "We used a multinomial processing tree model with <number> free parameters."
)
def check_parameter_count(results, count):
    return int(count) == len(results.model.parameters)


@register_check(
    "methods",
    "The within-subject factor <name> had <number> levels, with <text> held equal across them.",
)
def check_factor(results, name, count, shared):
    [factor] = results.model.factors
    return (factor.name, len(factor.levels), set(factor.shared)) == (
        name,
        int(count),
        parse_list(shared),
    )


@register_check("methods", "No estimates were obtained.")
def check_no_fits(results):
    return results.estimates.empty


@register_check(
    "methods",
    "«(With|In a multiverse analysis .*? with)» mpt_nb <text> (seed <number>), the parameters were estimated <text>.",
)
def check_estimators(results, opening, version, seed, estimators):
    descriptions = {mpt.BRANCHES[name].method_description for name in results.estimates.branch}
    assert set(re.split("^by |, by | and by ", estimators)[1:]) == descriptions
    distinct = results.estimates.drop_duplicates(
        ["branch", "condition", "parameter", "day", "estimate"]
    )
    is_multiverse = (
        len(descriptions) > 1 or distinct.duplicated(["condition", "parameter", "day"]).any()
    )
    assert opening == "With" or is_multiverse
    return (version, int(seed)) == (results.versions["mpt_nb"], results.settings.seed)


@register_check(
    "methods", "Differences between pooled ML estimates were tested by likelihood ratios."
)
def check_pooled_tests(results):
    return "ml_pooled" in set(results.estimates.branch)


@register_check(
    "methods", "Differences between means of individual ML estimates were tested by t tests."
)
@register_check(
    "methods", "The means of individual ML estimates left out each estimate that could vary«.*»"
)
def check_individual_ml(results):
    return results.estimates.branch.isin(PER_PARTICIPANT_ML_BRANCHES).any()


@register_check("methods", "The sets of further restrictions were: <text>.")
def check_restriction_sets(results, text):
    restriction_sets = [
        results.settings.restrictions[name] for name in get_choices(results, "restriction")
    ]
    return set(text.split("; ")) == {texts[0] if texts else "none" for texts in restriction_sets}


@register_check(
    "methods", "«(In a further analysis, p|P)»articipants with <text> were excluded (n = <number>)."
)
def check_exclusion(results, opening, rule, count):
    names = get_choices(results, "exclusion")
    [name] = (name for name in names if results.settings.exclusions[name] == rule)
    excluded = results.select(exclusion=name).exclusions
    return excluded.id.nunique() == int(count) and (opening == "P") == (len(names) == 1)


@register_check("methods", "For latent correlations, <text> entered the latent-trait model«.*»")
def check_joint_models(results, covariates):
    return parse_list(covariates) == set(results.latent_correlations.covariate)


@register_check("methods", "An order a < b was fitted as a = s·b«.*»")
def check_order_restriction(results):
    return "ordered" in get_choices(results, "restriction")


@register_check(
    "methods",
    "«(Without a hierarchy, the prior was the unrestricted|In the hierarchical models).*»",
)
def check_order_prior(results, opening):
    branches = (
        ["bayes_pooled", "bayes_individual"]
        if opening.startswith("Without")
        else PARTIAL_POOLING_BRANCHES
    )
    return get_completed_fits(results.select(restriction="ordered")).branch.isin(branches).any()


def get_individual_ml_estimates(results):
    table = merge_levels_into_names(results.estimates, results.model)
    return table[table.branch.isin(PER_PARTICIPANT_ML_BRANCHES)]


@register_check("methods", "No estimate was left out.")
def check_all_identified(results):
    return results.individuals.identified.all()


@register_check(
    "methods",
    "Most were left out for <name><where><universe>, whose mean rests on <number> of <number> participants.",
)
def check_smallest_sample(results, parameter, conditions_text, universe, used_count, total_count):
    [condition] = parse_conditions(conditions_text)
    rows = select_universe(get_individual_ml_estimates(results), universe).query(
        "condition == @condition"
    )
    excluded = select_universe(results.exclusions, universe).query("condition == @condition")
    assert len(results.data.select(condition)) - len(excluded) == int(total_count)
    assert rows.n.min() == int(used_count)
    return set(rows.n[rows.parameter == parameter]) == {int(used_count)}


@register_check("methods", "Each bootstrap branch drew 200 samples per participant.")
def check_bootstrap(results):
    return (
        results.settings.effort == "quick"
        and get_completed_fits(results).branch.str.endswith("bootstrap").any()
    )


@register_check(
    "methods", "The participants' summed G² was tested by a double bootstrap (Beran, 1988)."
)
def check_double_bootstrap(results):
    return results.fit[results.fit.branch.isin(PER_PARTICIPANT_ML_BRANCHES)].p.notna().any()


@register_check("methods", "The priors«(?: “(.*?)”)?» were <text>.")
def check_priors(results, name, text):
    if name is None:
        bayesian_fits = get_completed_fits(results).dropna(subset="ess")
        [name] = set(bayesian_fits.prior) if "prior" in bayesian_fits else results.settings.priors
    branches = set(get_completed_fits(results.select(prior=name)).branch)
    beta_prior, covariance_prior = {
        "default": ("Beta(1, 1)", "Wishart"),
        "weakly_informative": ("Beta(2, 2)", "LKJ(2)"),
    }[name]
    assert (beta_prior in text) == bool(branches & {"bayes_pooled", "bayes_individual"})
    return (covariance_prior in text) == ("trait" in branches)


@register_check("methods", "Four chains of Hamiltonian Monte Carlo were run for each posterior.")
def check_sampler(results):
    return results.diagnostics.ess.notna().any()


@register_check(
    "methods",
    "Over all group estimates, the largest rank-normalised split R̂ (Vehtari et al., 2021) was <number> and the least bulk effective sample size <number>, with <number> divergent «transitions?» in all.",
)
def check_convergence(results, rhat, ess, divergences):
    fits = results.diagnostics.drop_duplicates(["rhat", "ess"])
    return (
        is_rounded(rhat, fits.rhat.max())
        and is_rounded(ess, fits.ess.min())
        and is_rounded(divergences, fits.divergences.sum())
    )


@register_check("methods", "Intervals are <number>% confidence or credible intervals.")
def check_level(results, level):
    return is_rounded(level, 100 * results.settings.level)


@register_check(
    "methods",
    f"These «(?:fits|joint models for ([a-z]+))»<universe> «({'|'.join(STATE_QUERIES)})»: <fits>.",
)
def check_unconverged_fits(results, covariate, universe, state, fits):
    rows = select_universe(results.diagnostics.query(STATE_QUERIES[state]), universe)
    return parse_fits(fits) == get_fits(rows[rows.covariate == (covariate or "")])
