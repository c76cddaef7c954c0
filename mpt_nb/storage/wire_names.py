"""The names under which classes and their fields are stored, independent of their Python names.

A stored name never changes. To rename a class or a field, change only its Python name here. A new
field needs a default, which files without it get.
"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any

from mpt_nb.branches.base import FitResult, PosteriorVariable
from mpt_nb.branches.options import iter_options
from mpt_nb.data.dataset import Trials
from mpt_nb.data.design_matrix import RegressionDesign, RegressionEffect
from mpt_nb.distributions.population_draws import STORED_POPULATIONS
from mpt_nb.distributions.priors import Priors
from mpt_nb.errors import InputError
from mpt_nb.models.factors import Factor
from mpt_nb.models.model import Model
from mpt_nb.results.jobs import Outcome
from mpt_nb.results.settings import Settings, Universe
from mpt_nb.stats.estimates import AsymptoticEstimates, IndividualEstimates, PosteriorEstimates
from mpt_nb.utils.formatting import format_list


@dataclass(frozen=True)
class StoredType:
    """How one class is stored.

    Attributes:
        attributes: The Python attribute of each stored field.
        construct: Builds an instance from its attributes, given as keyword arguments.
    """

    name: str
    python_class: type
    attributes: Mapping[str, str]
    construct: Callable[..., Any]

    def get_fields(self, value: object) -> dict[str, Any]:
        return {name: getattr(value, attribute) for name, attribute in self.attributes.items()}

    def restore_value(self, stored_fields: Mapping[str, Any]) -> Any:
        return self.construct(**{self.attributes[k]: v for k, v in stored_fields.items()})


def _define_type(
    name: str,
    python_class: type,
    stored_fields: str,
    construct: Callable[..., Any] | None = None,
    **renamed: str,
) -> StoredType:
    """`stored_fields` are separated by spaces. `renamed` maps some to another Python name."""
    attributes = {field: renamed.get(field, field) for field in stored_fields.split()}
    return StoredType(name, python_class, attributes, construct or python_class)


def _restore_unvalidated(python_class: Any, attributes: Mapping[str, Any]) -> Any:
    """Build a dataclass without its `__post_init__`, whose checks may have become stricter."""
    instance = object.__new__(python_class)
    for field in fields(python_class):
        default = field.default if field.default_factory is MISSING else field.default_factory()
        value = (
            attributes[field.name] if default is MISSING else attributes.get(field.name, default)
        )
        object.__setattr__(instance, field.name, value)
    return instance


def _restore_fit(**attributes: Any) -> FitResult:
    return _restore_unvalidated(FitResult, attributes)


def _restore_priors(**attributes: Any) -> Priors:
    if isinstance(matrix := attributes.get("wishart_scale"), tuple):
        attributes["wishart_scale"] = list(map(list, matrix))
    return _restore_unvalidated(Priors, attributes)


def _restore_model(
    parameters: tuple[str, ...] = (), categories: tuple[str, ...] = (), **attributes: Any
) -> Model:
    """Parse the model, and check its labels against the stored `parameters` and `categories`.

    The stored arrays are positional, so the order must match. Format 1 stores no labels.
    """
    model = Model(**attributes)
    if parameters and (parameters, categories) != (model.parameters, model.categories):
        raise InputError(
            f"The saved run has the parameters {format_list(parameters)} and the categories "
            f"{format_list(categories)}, but its equations give {format_list(model.parameters)} "
            f"and {format_list(model.categories)}. The file has been edited."
        )
    return model


# The scalar options and the priors are stored under their public argument names.
_OPTION_FIELDS = " ".join(name for name, _, _ in iter_options(Settings))
_PRIOR_FIELDS = " ".join(field.name for field in fields(Priors))

_STORED_TYPES = (
    _define_type("Model", Model, "text restrictions factors parameters categories", _restore_model),
    _define_type("Factor", Factor, "name levels shared"),
    _define_type("Trials", Trials, "participant category item items"),
    _define_type(
        "Design",
        RegressionDesign,
        "columns coefficient_mask effects condition_indices reference_rows",
    ),
    _define_type("Effect", RegressionEffect, "parameter term weights sd"),
    _define_type(
        "Settings",
        Settings,
        "branches effort priors restrictions exclusions aggregations predictors covariates "
        + _OPTION_FIELDS,
    ),
    _define_type("Priors", Priors, _PRIOR_FIELDS, _restore_priors),
    _define_type("Universe", Universe, "prior restriction exclusion aggregation"),
    _define_type("Outcome", Outcome, "status message fit seconds traceback"),
    _define_type(
        "Fit",
        FitResult,
        "estimates tables population_means draws populations converged rhat ess divergences "
        "unidentified message has_truncated_prior",
        _restore_fit,
    ),
    _define_type("Variable", PosteriorVariable, "axes values", axes="dims"),
    _define_type(
        "Asymptotic",
        AsymptoticEstimates,
        "estimate root limits",
        root="covariance_factor",
        limits="confidence_limits",
    ),
    _define_type("Sample", IndividualEstimates, "values"),
    _define_type("Posterior", PosteriorEstimates, "draws mcse"),
    *(StoredType(name, cls, attributes, cls) for name, cls, attributes in STORED_POPULATIONS),
)
TYPES_BY_NAME = {stored.name: stored for stored in _STORED_TYPES}
TYPES_BY_CLASS = {stored.python_class: stored for stored in _STORED_TYPES}
