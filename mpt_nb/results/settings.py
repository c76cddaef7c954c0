"""The settings of a run: everything but its model and its data."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product, starmap
from math import prod
from typing import Any, NamedTuple, TypeVar

from mpt_nb.branches.base import EFFORTS
from mpt_nb.branches.options import (
    BranchOptions,
    Option,
    declare_option,
    iter_options,
    parse_option,
)
from mpt_nb.branches.registry import BRANCHES, COVARIATE_BRANCH, DEFAULT_BRANCHES
from mpt_nb.distributions.priors import PRESETS, Priors
from mpt_nb.errors import InputError
from mpt_nb.models.restrictions import split_restrictions
from mpt_nb.utils.arguments import ensure_list, validate_choice
from mpt_nb.utils.formatting import format_list, quote_value

APART, SUMMED = AGGREGATIONS = ("apart", "summed")
MAX_UNIVERSES = 1000
_Value = TypeVar("_Value")


class Universe(NamedTuple):
    """The name of one choice on each axis of the multiverse other than the branch."""

    prior: str
    restriction: str
    exclusion: str
    aggregation: str


# The field of `Settings` that holds the choices of each axis.
AXES = dict(
    zip(Universe._fields, ("priors", "restrictions", "exclusions", "aggregations"), strict=True)
)


@dataclass(frozen=True, kw_only=True)
class Settings(BranchOptions):
    """The arguments of `multiverse`, as `parse_settings` normalizes them.

    `branches` are in the order of `BRANCHES`, and each axis maps its choices' names to them.
    """

    branches: tuple[str, ...]
    effort: str
    priors: Mapping[str, str | Priors]
    restrictions: Mapping[str, tuple[str, ...]]
    exclusions: Mapping[str, str | None]
    aggregations: Mapping[str, str]
    predictors: tuple[str, ...]
    covariates: tuple[str, ...]
    level: float = declare_option(
        0.95,
        Option(
            "Interval level",
            "the coverage of the intervals",
            float,
            "a number between 0 and 1",
            lambda level: 0 < level < 1,
        ),
    )
    seed: int = declare_option(
        1,
        Option("Seed", "the seed of all random numbers", int, "an integer >= 0", lambda n: n >= 0),
    )

    @cached_property
    def universes(self) -> tuple[Universe, ...]:
        return tuple(starmap(Universe, product(*(getattr(self, name) for name in AXES.values()))))

    @property
    def varied_axes(self) -> list[str]:
        """The axes with more than one choice, each of which is a column of the tables."""
        return [axis for axis, name in AXES.items() if len(getattr(self, name)) > 1]

    def get_priors(self, universe: Universe) -> Priors:
        choice = self.priors[universe.prior]
        return PRESETS[choice] if isinstance(choice, str) else choice

    def is_summed(self, universe: Universe) -> bool:
        """Return whether `universe` sums the counts over the within-subject levels."""
        return self.aggregations[universe.aggregation] == SUMMED


def parse_settings(
    branches: object = None,
    effort: str = "standard",
    *,
    priors: object = None,
    restrictions: object = None,
    exclusions: object = None,
    aggregations: object = None,
    predictors: object = (),
    covariates: object = (),
    **options: Any,
) -> Settings:
    """Validate and normalize the arguments of `multiverse`. `options` are the scalar ones."""
    covariate_names = tuple(dict.fromkeys(map(str, ensure_list(covariates))))
    branch_names = list(DEFAULT_BRANCHES) if branches is None else ensure_list(branches)
    if not branch_names:
        raise InputError(f"`branches` must have at least one of {format_list(BRANCHES)}.")
    for name in branch_names:
        validate_choice("branch", name, BRANCHES)
    if covariate_names:
        branch_names.append(COVARIATE_BRANCH)
    validate_choice("effort", effort, EFFORTS)
    parsed_options = {
        name: parse_option(name, options.get(name, default), default, option)
        for name, default, option in iter_options(Settings)
    }
    settings = Settings(
        branches=tuple(name for name in BRANCHES if name in branch_names),
        effort=effort,
        priors=_parse_axis(priors, _parse_prior) or {"default": "default"},
        restrictions=_parse_axis(restrictions, _parse_restrictions) or {"none": ()},
        exclusions=_parse_axis(exclusions, _parse_exclusion) or {"none": None},
        aggregations=_parse_axis(aggregations, _parse_aggregation) or {APART: APART},
        predictors=tuple(map(str, ensure_list(predictors))),
        covariates=covariate_names,
        **(options | parsed_options),
    )
    if (count := prod(len(getattr(settings, name)) for name in AXES.values())) > MAX_UNIVERSES:
        raise InputError(
            f"The axes make {count:,} combinations, and the limit is {MAX_UNIVERSES:,}."
        )
    return settings


def _parse_axis(
    choices: object, parse_choice: Callable[[Any], tuple[str, _Value]]
) -> dict[str, _Value]:
    """Return `choices` by name. Unless they are a dict, `parse_choice` supplies the names."""
    if isinstance(choices, Mapping):
        return {str(name): parse_choice(choice)[1] for name, choice in choices.items()}
    pairs = [parse_choice(choice) for choice in ensure_list(choices)]
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise InputError(
                f"Two choices would be called {quote_value(name)}. Name each, in a dict."
            )
    return dict(pairs)


def _parse_prior(choice: Any) -> tuple[str, str | Priors]:
    if isinstance(choice, Priors):
        return "own", choice
    validate_choice("preset of priors", choice, PRESETS)
    return choice, choice


def _parse_restrictions(choice: Any) -> tuple[str, tuple[str, ...]]:
    texts = split_restrictions(choice)
    return ", ".join(texts) or "none", texts


def _parse_exclusion(choice: Any) -> tuple[str, str | None]:
    if not isinstance(choice, str | None):
        raise InputError(
            "Each of `exclusions` must be text such as 'age > 60' or None, got "
            f"{quote_value(choice)}."
        )
    return choice or "none", choice or None


def _parse_aggregation(choice: Any) -> tuple[str, str]:
    validate_choice("aggregation", choice, AGGREGATIONS)
    return choice, choice
