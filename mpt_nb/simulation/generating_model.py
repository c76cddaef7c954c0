"""The data-generating model of a simulation: true parameters, their population and trial counts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from numbers import Real

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from mpt_nb.distributions.population_draws import (
    BetaPopulationDraws,
    NormalPopulationDraws,
    PopulationDraws,
    compute_probits,
)
from mpt_nb.errors import InputError
from mpt_nb.models.model import Model
from mpt_nb.stats import multinomial
from mpt_nb.utils.arguments import validate_choice
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import format_list, quote_value
from mpt_nb.utils.validation import validate_integer

NumberOrMapping = float | Mapping[str, float]
_POPULATION_KINDS = ("homogeneous", "beta", "trait")
_MAX_VALUE = 1e6  # of any argument that is specified by parameter
_MAX_TRIAL_COUNT = 10**9
_BETA_MEAN_MARGIN = 1e-12  # the minimum distance of a beta distribution's mean from 0 and 1
_MIN_BETA_SD = 1e-9
_MIN_EIGENVALUE = 1e-10  # of a correlation matrix that counts as positive definite


@dataclass(frozen=True)
class People:
    """The population distribution of the simulated participants' parameters.

    Attributes:
        kind: "homogeneous"; "beta", where the true parameter values are the means; or "trait",
            where they are the medians.
        sd: One number, or a dict by parameter. It is on the probability scale for "beta", and on
            the probit scale for "trait".
        correlations: The correlations of the probits, for "trait": `{("P", "M"): 0.3}`. A name
            that is not a parameter adds a standard normal covariate: `{("P", "span"): 0.5}`.
        item_sd: The SD of the item effects on the probits, for "trait". All participants then
            respond to the same items, which are assigned to trees at random.
    """

    kind: str = "homogeneous"
    sd: NumberOrMapping = 0.0
    correlations: Mapping[tuple[str, str], float] = field(default_factory=dict)
    item_sd: NumberOrMapping = 0.0

    def __post_init__(self) -> None:
        validate_choice("kind of population", self.kind, _POPULATION_KINDS)
        if self.kind != "trait" and (self.correlations or self.item_sd):
            raise InputError(
                f"`kind` must be 'trait' if `correlations` or `item_sd` is set, got {self.kind!r}."
            )
        if self.kind == "homogeneous" and self.sd:
            raise InputError("`kind` must be 'beta' or 'trait' if `sd` is set, got 'homogeneous'.")


class GeneratingModel:
    """The true parameters, population and trial counts of one simulated condition.

    Attributes:
        theta: The true value of each parameter.
        trials: The number of trials in each tree.
        item_sd: The SD of the item effects on each parameter's probit.
        covariates: The names in `people.correlations` that are not parameters.
    """

    def __init__(
        self, model: Model, values: NumberOrMapping, trials: NumberOrMapping, people: People
    ) -> None:
        if not isinstance(people, People):
            raise InputError(
                "`people` must be an mpt.People, such as mpt.People('trait', sd=0.5), "
                f"got {quote_value(people)}."
            )
        self.model, self.people = model, people
        self.theta = expand_parameter_values(values, model, "value", None, maximum=1)
        self.trials = _expand_trial_counts(trials, model)
        self.item_sd = expand_parameter_values(people.item_sd, model, "item_sd", 0)
        self._auxiliary_parameters = model.order.to_auxiliary(self.theta)
        if not np.allclose(model.order.to_parameters(self._auxiliary_parameters), self.theta):
            assignments = (
                f"{name} = {value:g}"
                for name, value in zip(model.parameters, self.theta, strict=True)
            )
            raise InputError(
                "The parameter values must satisfy the model's order restrictions, "
                f"got {format_list(assignments)}."
            )
        names = dict.fromkeys(name for pair in people.correlations for name in pair)
        base_parameters = model.base_model.parameters
        self.covariates = [name for name in names if name.partition("[")[0] not in base_parameters]

    @cached_property
    def population(self) -> PopulationDraws:
        """The distribution of the auxiliary parameters and then the covariates, as one draw."""
        location = self._auxiliary_parameters[:, None]
        sd = expand_parameter_values(self.people.sd, self.model, "sd", 0)[:, None]
        if self.people.kind == "beta":
            return self._build_beta_population(location, sd)
        covariate_count = len(self.covariates)
        cholesky_factor = np.linalg.cholesky(self._build_correlation_matrix())
        covariance_factor = np.append(sd, np.ones(covariate_count))[:, None] * cholesky_factor
        mu = np.append(special.ndtri(location), np.zeros(covariate_count))
        return NormalPopulationDraws(mu[:, None], covariance_factor[..., None])

    def _build_beta_population(self, mean: np.ndarray, sd: np.ndarray) -> BetaPopulationDraws:
        """Return the beta distributions with `mean` and `sd`, by the method of moments."""
        mean = mean.clip(_BETA_MEAN_MARGIN, 1 - _BETA_MEAN_MARGIN)
        concentration = mean * (1 - mean) / np.maximum(sd, _MIN_BETA_SD) ** 2 - 1
        if (is_invalid := concentration <= 0).any():
            index = int(np.argmax(is_invalid))
            max_sd = np.sqrt(mean * (1 - mean))[index, 0]
            raise InputError(
                f"No beta distribution has the mean {mean[index, 0]:.3g} and this SD: `sd` of "
                f"{self.model.parameters[index]} must be below {max_sd:.3g}, "
                f"got {sd[index, 0]:.3g}."
            )
        return BetaPopulationDraws(mean * concentration, (1 - mean) * concentration)

    def _build_correlation_matrix(self) -> np.ndarray:
        """Return the correlation matrix of the parameters' probits and then the covariates."""
        parameter_count = len(self.theta)
        matrix = np.eye(parameter_count + len(self.covariates))
        for pair, r in self.people.correlations.items():
            rows, columns = (
                [parameter_count + self.covariates.index(name)]
                if name in self.covariates
                else self.model.find(name)
                for name in pair
            )
            matrix[np.ix_(rows, columns)] = matrix[np.ix_(columns, rows)] = r
        if not np.allclose(np.diagonal(matrix), 1):
            raise InputError(
                "`correlations` must pair different variables, got "
                f"{format_list(self.people.correlations)}."
            )
        min_eigenvalue = np.linalg.eigvalsh(matrix)[0]
        if not min_eigenvalue > _MIN_EIGENVALUE:
            raise InputError(
                "`correlations` must form a positive definite matrix; its smallest eigenvalue is "
                f"{min_eigenvalue:.2g}."
            )
        return matrix

    def sample_participants(
        self, participant_count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return sampled auxiliary parameters and covariates, with a column per participant."""
        values = self.population.sample_participants(participant_count, rng)[:, 0]
        auxiliary_parameters, covariate_quantile_levels = np.split(values, [len(self.theta)])
        return auxiliary_parameters, compute_probits(covariate_quantile_levels)

    def sample_counts(
        self,
        auxiliary_parameters: Float[np.ndarray, "parameter *row"],
        rng: np.random.Generator,
        trial_counts: np.ndarray | None = None,
    ) -> Int[np.ndarray, "*row category"]:
        """Sample category counts for each column of `auxiliary_parameters`.

        `trial_counts` has the number of trials in each tree, either for all rows or for each row.
        The default is `trials`.
        """
        theta = self.model.order.to_parameters(auxiliary_parameters)
        probabilities = multinomial.compute_category_probabilities(self.model, theta)
        # Only the tree totals of the template matter, so each is put in the tree's first category.
        tree_offsets = [tree.start for tree in multinomial.get_tree_slices(self.model)]
        first_category_indicators = np.eye(len(self.model.categories))[tree_offsets]
        if trial_counts is None:
            trial_counts = self.trials
        template = trial_counts @ first_category_indicators
        return multinomial.sample_counts(self.model, template, probabilities, rng).astype(np.int64)

    def sample_responses(
        self,
        auxiliary_parameters: Float[np.ndarray, "parameter participant"],
        item_effects: Float[np.ndarray, "parameter item"],
        rng: np.random.Generator,
    ) -> Int[np.ndarray, "participant item"]:
        """Sample the category index of each participant's response to each item.

        Items are assigned to trees at random for each participant. `item_effects` are on the
        probit scale.
        """
        tree_count, participant_count = len(self.trials), auxiliary_parameters.shape[1]
        tree_indices = np.repeat(np.arange(tree_count), self.trials)
        tree_indices = rng.permuted(np.tile(tree_indices, (participant_count, 1)), axis=1)
        trial_probits = compute_probits(auxiliary_parameters)[..., None] + item_effects[:, None]
        one_hot = self.sample_counts(
            special.ndtr(trial_probits), rng, np.eye(tree_count)[tree_indices]
        )
        return one_hot.argmax(axis=-1)


def expand_parameter_values(
    values: NumberOrMapping,
    model: Model,
    quantity: str,
    default: float | None,
    maximum: float = np.inf,
) -> Float[np.ndarray, " parameter"]:
    """Expand `values` to an array with an entry for each free parameter of `model`.

    Args:
        values: One number for all parameters, or a dict by name, in which "c[1]" overrides "c".
        quantity: What the numbers are, such as "sd", for error messages.
        default: The entry of a parameter that `values` omits. If None, raise `InputError`.
        maximum: The largest valid number. The smallest is 0.
    """
    expanded = np.full(len(model.parameters), np.nan if default is None else default, float)
    if not isinstance(values, Mapping):
        values = dict.fromkeys(model.base_model.parameters, values)
    upper_limit = min(maximum, _MAX_VALUE)
    for name in sorted(values, key=len):
        value = values[name]
        description = f"The {quantity} of {quote_value(name)}"
        if not (isinstance(value, Real) and 0 <= value <= upper_limit):
            raise InputError(
                f"{description} must be a number from 0 to {upper_limit:,.0f}, got {value!r}."
            )
        with add_error_context(description):
            expanded[model.find(name)] = value
    if missing_parameters := list(compress(model.parameters, np.isnan(expanded))):
        raise InputError(
            f"Each parameter must have a {quantity}, got no {quantity} for "
            f"{format_list(missing_parameters)}."
        )
    return expanded


def _expand_trial_counts(trials: NumberOrMapping, model: Model) -> Int[np.ndarray, " tree"]:
    """Return the number of trials in each tree, from one number or a dict by tree name."""
    trees = model.base_model.trees
    counts_by_tree = (
        {str(tree): count for tree, count in trials.items()}
        if isinstance(trials, Mapping)
        else dict.fromkeys(trees, trials)
    )
    for tree, count in counts_by_tree.items():
        validate_choice("tree", tree, trees)
        validate_integer("trials", count, 0, _MAX_TRIAL_COUNT)
    if missing_trees := [tree for tree in trees if tree not in counts_by_tree]:
        raise InputError(
            f"`trials` must have an entry for each tree, got none for {format_list(missing_trees)}."
        )
    return np.tile([int(counts_by_tree[tree]) for tree in trees], len(model.cells))
