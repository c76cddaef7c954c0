"""The metadata of every branch. Importing this module does not import the estimators or JAX."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from types import MappingProxyType
from typing import Literal

from mpt_nb.distributions.priors import (
    BETA_POPULATION_PRIOR,
    NON_HIERARCHICAL_PRIOR,
    PROBIT_COVARIANCE_PRIOR,
    PROBIT_MEAN_PRIOR,
    PROBIT_SD_PRIOR,
    PriorComponent,
)

# The values of `verdict_priority`.
PARTIAL_POOLING_PRIORITY = 1
PER_PARTICIPANT_ML_PRIORITY = 2
HOMOGENEOUS_PRIORITY = 3

POPULATION_MEDIAN = "population median"  # the estimand of the latent-trait branches
# Branches with a role in other packages, which use these constants instead of literal names.
POOLED_ML_BRANCH = "ml_pooled"
MISFIT_TEST_BRANCH = "ml_parametric_bootstrap"  # its p values decide which participants misfit
COVARIATE_BRANCH = "trait"  # it fits the joint model with a covariate
REFERENCE_BRANCH = "trait"  # the default in comparisons of branches
SECOND_REFERENCE_BRANCH = "beta"


@dataclass(frozen=True)
class Branch:
    """The metadata of one estimator.

    Attributes:
        name: The name of its module in `mpt_nb.branches`, and its value in the `branch` column.
        label: Its display name.
        estimand: The quantity that its group estimates estimate.
        assumptions: Its statistical assumptions in a sentence, for the explorer.
        method_description: The phrase that follows "estimated by" in the methods text.
        references: The APA reference of each publication that `method_description` cites.
        min_participants: The smallest number of participants that it can fit.
        is_stochastic: Whether its results depend on the seed and the effort.
        prior_components: The priors that it uses. Required for a Bayesian branch.
        capabilities: The optional inputs that it uses.
        default: Whether it runs if the user selects no branches.
        is_bootstrap: Whether it draws `Effort.bootstrap_samples` samples per participant.
        replaces_fit_test_of: The name of a branch that tests the same G² with fewer samples.
    """

    name: str
    label: str
    _: KW_ONLY
    framework: Literal["maximum likelihood", "Bayesian"]
    pooling: Literal["complete", "none", "partial"]
    estimand: str
    assumptions: str
    method_description: str
    references: tuple[str, ...] = ()
    min_participants: int = 1
    is_stochastic: bool = True
    prior_components: tuple[PriorComponent, ...] = ()
    capabilities: tuple[Literal["predictors", "items"], ...] = ()
    default: bool = True
    is_bootstrap: bool = False
    replaces_fit_test_of: str | None = None

    def __post_init__(self) -> None:
        if self.framework == "Bayesian" and not self.prior_components:
            raise ValueError(
                "`prior_components` must not be empty for a Bayesian branch, "
                f"got {self.prior_components!r} for {self.name!r}."
            )

    @property
    def prior_field_names(self) -> tuple[str, ...]:
        """The names of the fields of `Priors` on which the branch's results depend."""
        names = (name for component in self.prior_components for name in component.field_names)
        return tuple(dict.fromkeys(names))

    @property
    def verdict_priority(self) -> int:
        """The branch's rank in the verdict rule, where 1 takes precedence. See `verdict_rule`."""
        if self.pooling == "partial":
            return PARTIAL_POOLING_PRIORITY
        is_ml = self.framework == "maximum likelihood"
        return (
            PER_PARTICIPANT_ML_PRIORITY
            if is_ml and self.pooling == "none"
            else HOMOGENEOUS_PRIORITY
        )


_KLAUER_2006 = (
    "Klauer, K. C. (2006). Hierarchical multinomial processing tree models: A latent-class"
    " approach. Psychometrika, 71, 7–31."
)
_KLAUER_2010 = (
    "Klauer, K. C. (2010). Hierarchical multinomial processing tree models: A latent-trait"
    " approach. Psychometrika, 75, 70–98."
)
_MATZKE_2015 = (
    "Matzke, D., Dolan, C. V., Batchelder, W. H., & Wagenmakers, E.-J. (2015). Bayesian"
    " estimation of multinomial processing tree models with heterogeneity in participants and"
    " items. Psychometrika, 80, 205–235."
)
_SMITH_BATCHELDER_2010 = (
    "Smith, J. B., & Batchelder, W. H. (2010). Beta-MPT: Multinomial processing tree models for"
    " addressing individual differences. Journal of Mathematical Psychology, 54, 167–183."
)

_ALL_BRANCHES = (
    Branch(
        "ml_pooled",
        "ML, pooled",
        framework="maximum likelihood",
        pooling="complete",
        estimand="pooled parameter",
        assumptions="All participants have the same parameters, so the counts are summed.",
        method_description="maximum likelihood on the summed counts",
        is_stochastic=False,
    ),
    Branch(
        "bayes_pooled",
        "Bayes, pooled",
        framework="Bayesian",
        pooling="complete",
        estimand="pooled parameter",
        assumptions="All participants have the same parameters, which get a prior.",
        method_description="Bayesian estimation on the summed counts",
        prior_components=(NON_HIERARCHICAL_PRIOR,),
    ),
    Branch(
        "ml_individual",
        "ML per person",
        framework="maximum likelihood",
        pooling="none",
        estimand="mean of individual estimates",
        assumptions="Each participant is fitted alone, and the estimates are averaged.",
        method_description="maximum likelihood for each participant",
        is_stochastic=False,
    ),
    Branch(
        "ml_parametric_bootstrap",
        "ML, parametric bootstrap",
        framework="maximum likelihood",
        pooling="none",
        estimand="mean of individual estimates",
        assumptions="Each participant is fitted alone, and checked by simulating from that fit.",
        method_description="a parametric bootstrap for each participant",
        is_bootstrap=True,
        replaces_fit_test_of="ml_individual",
    ),
    Branch(
        "ml_nonparametric_bootstrap",
        "ML, nonparametric bootstrap",
        framework="maximum likelihood",
        pooling="none",
        estimand="mean of individual estimates",
        assumptions="Each participant is fitted alone, and checked by resampling their responses.",
        method_description="a nonparametric bootstrap for each participant",
        is_bootstrap=True,
    ),
    Branch(
        "bayes_individual",
        "Bayes per person",
        framework="Bayesian",
        pooling="none",
        estimand="sample mean",
        assumptions="Each participant has separate parameters, independent of the others' data.",
        method_description="Bayesian estimation for each participant",
        prior_components=(NON_HIERARCHICAL_PRIOR,),
    ),
    Branch(
        "beta",
        "Beta-MPT",
        framework="Bayesian",
        pooling="partial",
        estimand="population mean",
        assumptions="Participants' parameters come from independent beta distributions.",
        method_description="the beta-MPT (Smith & Batchelder, 2010)",
        references=(_SMITH_BATCHELDER_2010,),
        prior_components=(BETA_POPULATION_PRIOR,),
        min_participants=2,
    ),
    Branch(
        "trait_uncorrelated",
        "Latent trait, uncorrelated",
        framework="Bayesian",
        pooling="partial",
        estimand=POPULATION_MEDIAN,
        assumptions="Participants' parameters are normal on the probit scale, and independent.",
        method_description="the latent-trait model without correlations (Klauer, 2010)",
        references=(_KLAUER_2010,),
        prior_components=(PROBIT_MEAN_PRIOR, PROBIT_SD_PRIOR),
        capabilities=("predictors",),
        min_participants=2,
    ),
    Branch(
        "trait",
        "Latent trait",
        framework="Bayesian",
        pooling="partial",
        estimand=POPULATION_MEDIAN,
        assumptions="Participants' parameters are normal on the probit scale, and may correlate.",
        method_description="the latent-trait model (Klauer, 2010)",
        references=(_KLAUER_2010,),
        prior_components=(PROBIT_MEAN_PRIOR, PROBIT_COVARIANCE_PRIOR),
        capabilities=("predictors",),
        min_participants=2,
    ),
    Branch(
        "latent_class",
        "Latent classes",
        framework="maximum likelihood",
        pooling="partial",
        estimand="population mean",
        assumptions=(
            "Participants fall into a few classes, and within a class all have the same parameters."
        ),
        method_description="a latent-class model (Klauer, 2006)",
        references=(_KLAUER_2006,),
        min_participants=2,
        default=False,
    ),
    Branch(
        "crossed",
        "Latent trait with items",
        framework="Bayesian",
        pooling="partial",
        estimand=POPULATION_MEDIAN,
        assumptions="Items differ as well as participants. It needs a log of trials with items.",
        method_description="crossed effects of participants and items (Matzke et al., 2015)",
        references=(_MATZKE_2015,),
        prior_components=(PROBIT_MEAN_PRIOR, PROBIT_SD_PRIOR, PROBIT_COVARIANCE_PRIOR),
        capabilities=("items",),
        min_participants=2,
        default=False,
    ),
)

BRANCHES = MappingProxyType({branch.name: branch for branch in _ALL_BRANCHES})
DEFAULT_BRANCHES = tuple(branch.name for branch in _ALL_BRANCHES if branch.default)


def format_branches(names: Iterable[str]) -> str:
    """Return the labels of the branches `names`, joined by slashes since labels have commas."""
    selected_names = set(names)
    return " / ".join(branch.label for branch in _ALL_BRANCHES if branch.name in selected_names)
