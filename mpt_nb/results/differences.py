"""The chunks of the tables `between` and `within`. A difference that a restriction forces to 0 is
omitted."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from mpt_nb.branches.base import FitResult
from mpt_nb.expressions.parser import parse_expression
from mpt_nb.models.factors import replace_levels
from mpt_nb.models.parameters import ParameterKey
from mpt_nb.results.chunk_keys import PARAMETER_KEYS
from mpt_nb.results.contrast_batches import ContrastBatch
from mpt_nb.results.jobs import Job
from mpt_nb.results.verdict_rule import apply_verdict_rule
from mpt_nb.stats.terms import ContrastTerm, Hypothesis

COMPARED_LEVELS = "(both)"  # in `within`, the level of the factor whose levels are compared
_DIFFERENCE = Hypothesis(parse_expression("first - second"))


class _Difference(NamedTuple):
    """Each operand is a row of its job's estimates, a constant, or None if it is on no path."""

    labels: dict[str, Any]
    first: int | float | None
    second: int | float | None


def iter_between_chunks(fits: Mapping[Job, FitResult]) -> Iterator[dict[str, Any]]:
    return apply_verdict_rule(_DIFFERENCE, list(_iter_between_batches(fits)), fits)


def iter_within_chunks(fits: Mapping[Job, FitResult]) -> Iterator[dict[str, Any]]:
    return apply_verdict_rule(_DIFFERENCE, list(_iter_within_batches(fits)), fits)


def _iter_between_batches(fits: Mapping[Job, FitResult]) -> Iterator[ContrastBatch]:
    by_branch: dict[Any, list[tuple[Job, str]]] = {}
    for job in fits:
        pairs = by_branch.setdefault((job.branch, job.universe), [])
        pairs.extend((job, condition) for condition in job.group.conditions)
    for pairs in by_branch.values():
        model, conditions = pairs[0][0].model, pairs[0][0].full_data.conditions
        pairs.sort(key=lambda pair: conditions.index(pair[1]))
        keys = list(model.places.values())
        operands = {
            (job, condition): [
                job.group.get_parameter_index(condition, k.to_cell_parameter(model.factors))
                for k in keys
            ]
            for job, condition in pairs
        }
        for first, second in combinations(pairs, 2):
            differences = [
                _Difference({PARAMETER_KEYS: key}, left, right)
                for key, left, right in zip(keys, operands[first], operands[second], strict=True)
            ]
            labels = {"condition1": first[1], "condition2": second[1]}
            yield from _build_batch(first[0], second[0], differences, labels)


def _iter_within_batches(fits: Mapping[Job, FitResult]) -> Iterator[ContrastBatch]:
    for job in fits:
        for condition in job.group.conditions:
            differences = list(_iter_level_differences(job, condition))
            yield from _build_batch(job, job, differences, {"condition": condition})


def _iter_level_differences(job: Job, condition: str) -> Iterator[_Difference]:
    """Yield each parameter's difference for each pair of levels, at each level of the other
    factors over which it varies."""
    model = job.model
    for name in dict.fromkeys(key.name for key in model.places.values()):
        parameter_levels = [key.levels for key in model.places.values() if key.name == name]
        varies = [any(levels) for levels in zip(*parameter_levels, strict=True)]
        for factor_index, factor in enumerate(model.factors):
            cells_by_label = {
                tuple(
                    COMPARED_LEVELS if index == factor_index else level if varies[index] else None
                    for index, level in enumerate(cell)
                ): cell
                for cell in model.cells
            }
            for levels, cell in cells_by_label.items():
                for pair in combinations(factor.levels, 2):
                    labels = {"factor": factor.name, "level1": pair[0], "level2": pair[1]}
                    first, second = (
                        job.group.get_parameter_index(
                            condition, (name, replace_levels(cell, {factor_index: level}))
                        )
                        for level in pair
                    )
                    yield _Difference(
                        {**labels, PARAMETER_KEYS: ParameterKey(name, levels)}, first, second
                    )


def _build_batch(
    first_job: Job, second_job: Job, differences: list[_Difference], conditions: dict[str, str]
) -> Iterator[ContrastBatch]:
    """Yield one batch of the `differences` between two distinct estimates, if there are any.

    `conditions` has the columns that name the conditions.
    """
    estimable = [
        (labels, first, second)
        for labels, first, second in differences
        if isinstance(first, int)
        and isinstance(second, int)
        and (first_job, first) != (second_job, second)
    ]
    if estimable:
        labels, first_rows, second_rows = zip(*estimable, strict=True)
        jobs = list(dict.fromkeys([first_job, second_job]))
        yield ContrastBatch(
            labels=conditions | {column: [row[column] for row in labels] for column in labels[0]},
            keys=[(*conditions.values(), *row.values()) for row in labels],
            terms={
                "first": ContrastTerm(0, np.array([first_rows])),
                "second": ContrastTerm(len(jobs) - 1, np.array([second_rows])),
            },
            jobs=jobs,
            conditions=list(conditions.values()),
        )
