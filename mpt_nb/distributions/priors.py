"""The priors of the Bayesian branches: their hyperparameters, presets and descriptions."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from mpt_nb.errors import InputError
from mpt_nb.models.model import Model
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import format_list, quote_value

PerParameter = float | Mapping[str, float]
SigmaFamily = Literal["half-Cauchy", "half-normal"]
ScaleMatrix = Mapping[tuple[str, str], float] | ArrayLike

# Every other hyperparameter must be positive, and all but `high` must be finite.
_SIGNED_FIELDS = ("mu_mean",)
_NON_NEGATIVE_FIELDS = ("gamma_rate", "low")


@dataclass(frozen=True)
class Priors:
    """The hyperparameters of every Bayesian branch. The defaults are the preset "default".

    Each of `a` to `sigma_scale` is a number for all parameters or a dict by parameter name, such as
    `mu_mean={"g": 0.5}`. Parameters that the dict omits keep the default.

    Attributes:
        a, b: θ ~ Beta(a, b) in `bayes_pooled` and `bayes_individual`, truncated to the region
            that any order restrictions allow.
        gamma_shape, gamma_rate, low, high: In `beta`, α and β ~ Gamma(shape, rate), truncated to
            [low, high]. Shape 1 and rate 0 give a uniform distribution.
        mu_mean, mu_sd: μ ~ N(mean, sd²) in the latent-trait branches.
        sigma_family, sigma_scale: The prior of σ in `trait_uncorrelated`, and in `trait` if `lkj`
            is set.
        lkj: The concentration of an LKJ prior on the correlations of `trait`. If None, the SDs
            and correlations have the scaled inverse Wishart prior.
        wishart_df, wishart_scale: That prior's degrees of freedom (default: S + 1 for S
            parameters) and scale matrix (default: the identity). `wishart_scale` is a matrix in the
            order of `model.parameters`, or a dict of the entries that differ from the identity,
            such as `{("P", "M"): 0.5}`. A larger `wishart_df` concentrates the correlations around
            those of the matrix.
    """

    a: PerParameter = 1.0
    b: PerParameter = 1.0
    gamma_shape: PerParameter = 1.0
    gamma_rate: PerParameter = 0.1
    low: PerParameter = 0.0
    high: PerParameter = math.inf
    mu_mean: PerParameter = 0.0
    mu_sd: PerParameter = 1.0
    sigma_scale: PerParameter = 1.0
    sigma_family: SigmaFamily = "half-Cauchy"
    lkj: float | None = None
    wishart_df: float | None = None
    wishart_scale: ScaleMatrix | None = None

    def __post_init__(self) -> None:
        if self.sigma_family not in get_args(SigmaFamily):
            raise InputError(
                "`sigma_family` must be 'half-Cauchy' or 'half-normal', "
                f"got {quote_value(self.sigma_family)}."
            )
        for name in ("lkj", "wishart_df"):
            if getattr(self, name) is not None:
                _validate_hyperparameter(name, getattr(self, name))
        if self.lkj is not None and (self.wishart_df or self.wishart_scale is not None):
            raise InputError(
                f"`lkj` must be None if `wishart_df` or `wishart_scale` is set, got {self.lkj}."
            )
        if self.wishart_scale is not None:
            object.__setattr__(self, "wishart_scale", _parse_scale_matrix(self.wishart_scale))
        for name in _PER_PARAMETER_DEFAULTS:
            setting = getattr(self, name)
            if isinstance(setting, Mapping):
                object.__setattr__(self, name, dict(setting))
                for value in setting.values():
                    _validate_hyperparameter(name, value)
            else:
                _validate_hyperparameter(name, setting)

    def check(self, model: Model) -> None:
        """Raise `InputError` if a key is not a free parameter of `model` or a value is invalid."""
        for name in _PER_PARAMETER_DEFAULTS:
            setting = getattr(self, name)
            if not isinstance(setting, Mapping):
                continue
            for parameter in setting:
                with add_error_context(f"The prior's `{name}` for {quote_value(parameter)}"):
                    if not model.find(str(parameter)):
                        raise InputError(
                            "the key must be a free parameter, but a restriction makes it constant."
                        )
        self.numbers(model)
        self.wishart(model)

    def wishart(self, model: Model) -> tuple[float, np.ndarray] | None:
        """Return the Wishart df and scale matrix for `model`, or None if both are the default."""
        if self.wishart_df is None and self.wishart_scale is None:
            return None
        parameter_count = len(model.parameters)
        scale = _build_scale_matrix(self.wishart_scale, model)
        df = self.wishart_df or parameter_count + 1
        if df <= parameter_count - 1:
            raise InputError(
                f"`wishart_df` must be above {parameter_count - 1} for {parameter_count} "
                f"parameters, got {df}."
            )
        return df, scale

    def of_part(self, model: Model, rows: Mapping[str, int]) -> "Priors":
        """Return the priors of a submodel. `rows` maps its parameters to indices in `model`."""
        selected_values: dict[str, Any] = {
            name: {parameter: values[index] for parameter, index in rows.items()}
            for name, values in self.numbers(model).items()
        }
        return replace(self, **selected_values)

    def numbers(self, model: Model, size: int = 0) -> dict[str, np.ndarray]:
        """Return each of the fields `a` to `sigma_scale` as an array over `model.parameters`.

        An array shorter than `size` is padded with the field's default.
        """
        parameter_count = len(model.parameters)
        arrays = {}
        for name, default in _PER_PARAMETER_DEFAULTS.items():
            setting = getattr(self, name)
            arrays[name] = np.full(max(size, parameter_count), default, dtype=float)
            if isinstance(setting, Mapping):
                for parameter in sorted(setting, key=len):  # "c[1]" overrides "c"
                    arrays[name][model.find(parameter)] = setting[parameter]
            else:
                arrays[name][:parameter_count] = setting
        _validate_gamma_bounds(arrays, model)
        return arrays


_PER_PARAMETER_DEFAULTS = {
    field.name: field.default for field in fields(Priors) if field.type == PerParameter
}


def _validate_hyperparameter(name: str, value: object) -> None:
    """Raise `InputError` unless `value` is a number in the range of the field `name`."""
    number = float(value) if isinstance(value, Real) else math.nan
    if name in _SIGNED_FIELDS:
        requirement, is_valid = "a finite number", math.isfinite(number)
    elif name in _NON_NEGATIVE_FIELDS:
        requirement, is_valid = "a finite number >= 0", 0 <= number < math.inf
    elif name == "high":
        requirement, is_valid = "a number > 0", number > 0
    else:
        requirement, is_valid = "a finite number > 0", 0 < number < math.inf
    if not is_valid:
        formatted_value = value if isinstance(value, Real) else quote_value(value)
        raise InputError(f"`{name}` must be {requirement}, got {formatted_value}.")


def _validate_gamma_bounds(arrays: Mapping[str, np.ndarray], model: Model) -> None:
    """Raise `InputError` if a parameter's truncated gamma prior is empty or improper."""
    low, high = arrays["low"], arrays["high"]
    if (is_empty := low >= high).any():
        index = is_empty.argmax()
        raise InputError(
            f"`low` must be below `high`, got low={low[index]:g} and high={high[index]:g} "
            f"for parameter {quote_value(model.parameters[index])}."
        )
    if (is_improper := (arrays["gamma_rate"] == 0) & np.isinf(high)).any():
        raise InputError(
            "`high` must be finite when `gamma_rate` is 0, or the prior is improper; "
            f"got high=inf for parameter {quote_value(model.parameters[is_improper.argmax()])}."
        )


def _parse_scale_matrix(scale: ScaleMatrix) -> dict[tuple[str, str], float] | list[list[float]]:
    """Return `scale` in built-in types, which can be compared and saved."""
    try:
        if isinstance(scale, Mapping):
            return {(str(row), str(column)): float(value) for (row, column), value in scale.items()}
        return np.asarray_chkfinite(scale, float).tolist()
    except (TypeError, ValueError):
        raise InputError(
            "`wishart_scale` must be a matrix of finite numbers or a dict such as "
            f"{{('P', 'M'): 0.5}}, got {quote_value(scale)}."
        ) from None


def _build_scale_matrix(scale: ScaleMatrix | None, model: Model) -> np.ndarray:
    """Return `scale` as a validated matrix over `model.parameters`. None gives the identity."""
    parameter_count = len(model.parameters)
    matrix = np.eye(parameter_count)
    if isinstance(scale, Mapping):
        for pair, value in scale.items():
            with add_error_context(f"The prior's `wishart_scale` for {quote_value(pair)}"):
                rows, columns = map(model.find, pair)
            matrix[np.ix_(rows, columns)] = matrix[np.ix_(columns, rows)] = value
    elif scale is not None:
        matrix = np.array(scale)
    if not (
        matrix.shape == (parameter_count, parameter_count)
        and np.allclose(matrix, matrix.T)
        and np.linalg.eigvalsh(matrix)[0] > 0
    ):
        raise InputError(
            "`wishart_scale` must be symmetric and positive definite, with a row for each of "
            f"{format_list(model.parameters)}; got {quote_value(scale)}."
        )
    return matrix


PRESETS = MappingProxyType(
    {
        "default": Priors(),
        "treebugs": Priors(low=1.0),
        "arnold2015": Priors(gamma_rate=0.0, low=1.0, high=5000.0),
        "weakly_informative": Priors(
            a=2.0, b=2.0, gamma_shape=2.0, gamma_rate=0.2, sigma_family="half-normal", lkj=2.0
        ),
    }
)


class PriorComponent(NamedTuple):
    """The prior of one part of a Bayesian model. A branch lists its components in the registry.

    Attributes:
        field_names: The fields of `Priors` that define it. Jobs that differ only in fields that
            their branch does not use run once.
        describe: Returns its description, which follows "The priors were" in the methods text.
    """

    field_names: tuple[str, ...]
    describe: Callable[[Priors], str]


def describe_prior_components(priors: Priors, components: Iterable[PriorComponent]) -> list[str]:
    """Return a description of each distinct component, in the order of the fields of `Priors`."""
    field_order = [field.name for field in fields(Priors)]
    sorted_components = sorted(
        dict.fromkeys(components),
        key=lambda component: [field_order.index(name) for name in component.field_names],
    )
    return [component.describe(priors) for component in sorted_components]


def _format_field(priors: Priors, name: str) -> str:
    """Return the per-parameter field `name` as text, such as "2" or "[3 for g, else 1]"."""
    setting = getattr(priors, name)
    if not isinstance(setting, Mapping):
        return f"{setting:g}"
    overrides = ", ".join(f"{value:g} for {parameter}" for parameter, value in setting.items())
    return f"[{overrides}, else {_PER_PARAMETER_DEFAULTS[name]:g}]"


def _format_sigma_distribution(priors: Priors) -> str:
    return f"{priors.sigma_family}({_format_field(priors, 'sigma_scale')})"


def _describe_non_hierarchical_prior(priors: Priors) -> str:
    a, b = _format_field(priors, "a"), _format_field(priors, "b")
    return f"Beta({a}, {b}) for parameters without a hierarchy"


def _describe_beta_population_prior(priors: Priors) -> str:
    shape, rate = _format_field(priors, "gamma_shape"), _format_field(priors, "gamma_rate")
    is_uniform = (priors.gamma_shape, priors.gamma_rate) == (1, 0)
    distribution = "uniform" if is_uniform else f"Gamma(shape {shape}, rate {rate})"
    if (priors.low, priors.high) != (Priors.low, Priors.high):
        low, high = _format_field(priors, "low"), _format_field(priors, "high")
        distribution += f" between {low} and {high}".replace("inf", "∞")
    return f"{distribution} for α and β"


def _describe_probit_mean_prior(priors: Priors) -> str:
    mean, sd = _format_field(priors, "mu_mean"), _format_field(priors, "mu_sd")
    return f"Normal({mean}, SD {sd}) for the probits' means"


def _describe_probit_sd_prior(priors: Priors) -> str:
    return f"{_format_sigma_distribution(priors)} for the SDs of uncorrelated probits"


def _describe_probit_covariance_prior(priors: Priors) -> str:
    if priors.lkj:
        return (
            f"{_format_sigma_distribution(priors)} and LKJ({priors.lkj:g}) for the SDs and"
            " correlations of correlated probits"
        )
    df = f"{priors.wishart_df:g}" if priors.wishart_df else "S + 1"
    return (
        f"a scaled inverse Wishart (df {df}, scale matrix {priors.wishart_scale or 'I'!s}, scaling"
        " factors uniform from 0 to 10) for the probits' covariance"
    )


NON_HIERARCHICAL_PRIOR = PriorComponent(("a", "b"), _describe_non_hierarchical_prior)
BETA_POPULATION_PRIOR = PriorComponent(
    ("gamma_shape", "gamma_rate", "low", "high"), _describe_beta_population_prior
)
PROBIT_MEAN_PRIOR = PriorComponent(("mu_mean", "mu_sd"), _describe_probit_mean_prior)
PROBIT_SD_PRIOR = PriorComponent(("sigma_scale", "sigma_family"), _describe_probit_sd_prior)
PROBIT_COVARIANCE_PRIOR = PriorComponent(
    ("sigma_scale", "sigma_family", "lkj", "wishart_df", "wishart_scale"),
    _describe_probit_covariance_prior,
)
