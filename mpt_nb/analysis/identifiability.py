"""The local identifiability of a model, and a search for restrictions that identify it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, islice

from mpt_nb.errors import InputError
from mpt_nb.models.catalogue import find_catalogue_entry
from mpt_nb.models.model import Model, validate_model
from mpt_nb.stats.identifiability import compute_jacobian_rank, count_free_categories
from mpt_nb.utils.formatting import format_count, format_list, join_with_conjunction

_MAX_CANDIDATES = 40  # of each kind, in each step of the search
_MAX_RANK_DEFICIENCY = 12  # above this value, no restrictions are suggested
_MAX_LISTED_PARAMETERS = 20
_GUESSING_PARAMETER_PATTERN = re.compile(r"[gG]|[abc]$")


@dataclass(frozen=True, repr=False)
class Identifiability:
    """The result of `identifiability`. The test is local: a second, distant solution can exist.

    Attributes:
        parameters, free_categories: The number of each. `df` is their difference.
        rank: The rank of the Jacobian of the category probabilities. The model is identified if
            it equals `parameters`.
        trade_offs: The unidentified parameters, which can change jointly without changing any
            category probability.
        suggestions: Sets of restrictions, each of which identifies the model. The choice among
            them must rest on theory, not on the data.
    """

    parameters: int
    free_categories: int
    rank: int
    trade_offs: tuple[str, ...]
    suggestions: tuple[tuple[str, ...], ...]

    @property
    def identified(self) -> bool:
        return self.rank == self.parameters

    @property
    def df(self) -> int:
        return self.free_categories - self.parameters

    @property
    def sentences(self) -> list[str]:
        counts_sentence = (
            f"It has {format_count(self.parameters, 'free parameter')} and {self.free_categories} "
            f"free categories, so df = {self.df}, and its Jacobian has rank {self.rank}."
        )
        if self.identified:
            return ["The model is identified.", counts_sentence]
        unidentified_names = join_with_conjunction(
            self.trade_offs, max_count=_MAX_LISTED_PARAMETERS
        )
        required_restrictions = format_count(self.parameters - self.rank, "more restriction")
        return [
            "The model is not identified.",
            counts_sentence,
            f"{unidentified_names} trade off. It needs at least {required_restrictions}.",
        ]

    def __repr__(self) -> str:
        suggestion_lines = (
            f"This would fix it: {format_list(texts)}" for texts in self.suggestions
        )
        return "\n".join([*self.sentences, *suggestion_lines])


def identifiability(model: Model) -> Identifiability:
    """Test the rank of the Jacobian at random parameter values, and suggest restrictions.

    Example:
        >>> model = mpt.read_model(mpt.catalogue()["source_monitoring"].equations)
        >>> report = mpt.identifiability(model)
        >>> report.identified
        False
        >>> mpt.identifiability(model.restrict(report.suggestions[0])).identified
        True
    """
    validate_model(model)
    rank, unidentified_parameters = compute_jacobian_rank(model)
    should_suggest = 0 < len(model.parameters) - rank <= _MAX_RANK_DEFICIENCY
    return Identifiability(
        parameters=len(model.parameters),
        free_categories=int(count_free_categories(model).sum()),
        rank=rank,
        trade_offs=unidentified_parameters,
        suggestions=tuple(dict.fromkeys(_iter_suggestions(model))) if should_suggest else (),
    )


def _iter_suggestions(model: Model) -> Iterator[tuple[str, ...]]:
    """Yield sets of restrictions that identify `model`, starting with the catalogue's."""
    if entry := find_catalogue_entry(model):
        standard_restrictions = [
            *entry.restrictions,
            *(f"{name} = {constant['example']}" for name, constant in entry.design.items()),
        ]
        additions = tuple(text for text in standard_restrictions if text not in model.restrictions)
        if _compute_rank_deficiency(model, additions) == 0:
            yield additions
    for allow_equalities in (True, False):
        if restrictions := _search_restrictions(model, allow_equalities):
            yield restrictions


def _compute_rank_deficiency(model: Model, restrictions: Iterable[str]) -> float:
    """Return the parameter count minus the rank under `restrictions`, or inf if they conflict."""
    with suppress(InputError):
        restricted_model = model.restrict(restrictions)
        return len(restricted_model.parameters) - compute_jacobian_rank(restricted_model)[0]
    return float("inf")


def _search_restrictions(model: Model, allow_equalities: bool) -> tuple[str, ...]:
    """Return restrictions that identify `model`, or an empty tuple if the greedy search fails.

    Each step adds the first candidate that reduces the rank deficiency.
    """
    restrictions: list[str] = []
    while rank_deficiency := _compute_rank_deficiency(model, restrictions):
        _, unidentified_parameters = compute_jacobian_rank(model.restrict(restrictions))
        for candidate in _iter_candidates(unidentified_parameters, allow_equalities):
            if _compute_rank_deficiency(model, [*restrictions, candidate]) < rank_deficiency:
                restrictions.append(candidate)
                break
        else:
            return ()
    return tuple(restrictions)


def _iter_candidates(parameter_names: tuple[str, ...], allow_equalities: bool) -> Iterator[str]:
    """Yield candidate restrictions on `parameter_names`, the most plausible first.

    Equalities of names with the same initial, such as Do = Dn, precede constants. The constants
    start with the guessing parameters, and otherwise follow the reverse order of the names.
    """
    if allow_equalities:
        pairs = (pair for pair in combinations(parameter_names, 2) if pair[0][0] == pair[1][0])
        yield from (" = ".join(pair) for pair in islice(pairs, _MAX_CANDIDATES))
    ordered_names = sorted(
        parameter_names,
        key=lambda name: (
            not _GUESSING_PARAMETER_PATTERN.match(name),
            -parameter_names.index(name),
        ),
    )
    yield from (f"{name} = .5" for name in ordered_names[:_MAX_CANDIDATES])
