"""Factors, the cells of their factorial design, and the resolution of subscripts to levels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from mpt_nb.errors import InputError
from mpt_nb.expressions.subscripts import Subscript, append_subscripts
from mpt_nb.utils.arguments import ensure_list
from mpt_nb.utils.formatting import format_list, format_suggestion, quote_value
from mpt_nb.utils.text_io import normalize_cell_text

DesignCell = tuple[str, ...]  # one level of each factor
LevelSelection = dict[int, str]  # factor index -> level, for a subset of the factors
SharedParameters = str | Iterable[str] | Mapping[str, str | Iterable[str]]
_USAGE_EXAMPLE = 'Example: model.within({"trial": [1, 2, 3]}, shared=["u"]).'


class Factor(NamedTuple):
    """An experimental factor. `shared` names the parameters that are equal across its levels."""

    name: str
    levels: tuple[str, ...]
    shared: tuple[str, ...] = ()


def parse_factors(
    levels_by_factor: Mapping[str, Iterable[object]], shared: SharedParameters
) -> tuple[Factor, ...]:
    """Validate the arguments `factors` and `shared` of `Model.within`, and return the factors."""
    if not isinstance(levels_by_factor, Mapping) or not levels_by_factor:
        raise InputError(
            "`factors` must be a non-empty dict of levels by factor name, got "
            f"{quote_value(levels_by_factor)}. {_USAGE_EXAMPLE}"
        )
    shared_by_factor = (
        shared
        if isinstance(shared, Mapping)
        else dict.fromkeys(levels_by_factor, _to_names(shared))
    )
    if unknown_names := [name for name in shared_by_factor if name not in levels_by_factor]:
        raise InputError(
            f"The keys of `shared` must be factor names ({format_list(levels_by_factor)}), got "
            f"{quote_value(unknown_names[0])}."
        )
    factors = []
    for name, raw_levels in levels_by_factor.items():
        factor_name = normalize_cell_text(name)
        levels = tuple(map(normalize_cell_text, ensure_list(raw_levels)))
        if len(levels) < 2 or not all((factor_name, *levels)):
            raise InputError(
                "Each entry of `factors` must have a name and two or more levels, none of them "
                f"empty, got {quote_value(name)}: [{format_list(map(repr, levels))}]. "
                f"{_USAGE_EXAMPLE}"
            )
        [(level, occurrence_count)] = Counter(levels).most_common(1)
        if occurrence_count > 1:
            raise InputError(
                f"The levels of the factor {quote_value(name)} must be unique, got the level "
                f"{quote_value(level)} {occurrence_count} times."
            )
        factors.append(Factor(factor_name, levels, _to_names(shared_by_factor.get(name, ()))))
    return tuple(factors)


def _to_names(value: object) -> tuple[str, ...]:
    return tuple(map(str, ensure_list(value)))


def list_design_cells(factors: Sequence[Factor]) -> tuple[DesignCell, ...]:
    """Return the Cartesian product of the levels of `factors`. The last factor varies fastest."""
    return tuple(product(*(factor.levels for factor in factors)))


def replace_levels(cell: DesignCell, selection: LevelSelection) -> DesignCell:
    return tuple(selection.get(index, level) for index, level in enumerate(cell))


def find_level(text: str, levels: Sequence[str]) -> str | None:
    """Return the entry of `levels` that matches `text`, or None if there is no unique match.

    An exact match takes precedence. Otherwise, case and number format (1.0 or 1) are ignored.
    """
    if text in levels:
        return text
    matches = [level for level in levels if _to_match_key(level) == _to_match_key(text)]
    return matches[0] if len(matches) == 1 else None


def _to_match_key(text: str) -> str | float:
    with suppress(ValueError):
        return float(text.replace(",", "."))
    return normalize_cell_text(text).casefold()


def resolve_subscripts(
    name: str, subscripts: Sequence[Subscript], factors: Sequence[Factor]
) -> LevelSelection:
    """Return the levels of `factors` that `subscripts` select. `name` is for error messages.

    Subscripts may be in any order. If there are several and one matches more than one factor, they
    are assigned in order to the last factors.

    Raises:
        InputError: If a subscript is unknown or ambiguous, or two refer to the same factor.
    """
    candidates = [_find_matching_levels(subscript, factors) for subscript in subscripts]
    if len(subscripts) > 1 and any(len(matches) > 1 for matches in candidates):
        positional_matches = list(enumerate(candidates, len(factors) - len(subscripts)))
        if all(index in matches for index, matches in positional_matches):
            return {index: matches[index] for index, matches in positional_matches}
    selection: LevelSelection = {}
    for subscript, matches in zip(subscripts, candidates, strict=True):
        if len(matches) > 1:
            qualified_names = (
                append_subscripts(name, [Subscript(subscript.level, factors[index].name)])
                for index in matches
            )
            raise InputError(
                f"{quote_value(subscript.level)} is a level of more than one factor. "
                f"Write {' or '.join(qualified_names)}."
            )
        [(index, level)] = matches.items()
        if index in selection:
            raise InputError(
                f"{append_subscripts(name, subscripts)} names two levels of "
                f"{quote_value(factors[index].name)}. Name one."
            )
        selection[index] = level
    return selection


def _find_matching_levels(subscript: Subscript, factors: Sequence[Factor]) -> LevelSelection:
    """Return the level that `subscript` matches in each factor. Raise `InputError` if none does."""
    matches = {
        index: level
        for index, factor in enumerate(factors)
        if subscript.factor is None or _to_match_key(subscript.factor) == _to_match_key(factor.name)
        if (level := find_level(subscript.level, factor.levels)) is not None
    }
    if matches:
        return matches
    valid_levels = "; ".join(f"{factor.name}: {format_list(factor.levels)}" for factor in factors)
    all_levels = (level for factor in factors for level in factor.levels)
    qualifier = f" of {quote_value(subscript.factor)}" if subscript.factor else ""
    hint = (
        f"There are {valid_levels}."
        if valid_levels
        else "Name the column of the conditions for the data."
    )
    raise InputError(
        f"there is no condition or level {quote_value(subscript.level)}{qualifier}."
        f"{format_suggestion(subscript.level, all_levels)} {hint}"
    )
