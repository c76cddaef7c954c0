"""Conversion of data and jobs to the plain records that a saved run holds, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mpt_nb.branches.registry import BRANCHES
from mpt_nb.data.dataset import Data
from mpt_nb.models.conditions import ConditionGroup
from mpt_nb.models.model import Model
from mpt_nb.results.jobs import Job
from mpt_nb.results.settings import Settings


def encode_data(data: Data) -> dict[str, Any]:
    return {
        "categories": data.categories,
        "counts": data.counts,
        "ids": data.ids,
        "condition_of_participant": data.condition_of_participant,
        "conditions": data.conditions,
        "id_column": data.id_column,
        "condition_columns": data.condition_columns,
        "variables": [_encode_column(column) for _, column in data.variables.items()],
        "factors": data.factors,
        "trials": data.trials,
        "layout_notes": data.layout_notes,
        "omission_notes": data.omission_notes,
    }


def decode_data(record: Mapping[str, Any]) -> Data:
    columns = {column["name"]: _decode_column(column) for column in record["variables"]}
    return Data(
        categories=record["categories"],
        counts=record["counts"],
        ids=record["ids"],
        condition_of_participant=record["condition_of_participant"],
        conditions=record["conditions"],
        id_column=record["id_column"],
        condition_columns=record["condition_columns"],
        _other_columns=pd.DataFrame(columns, range(len(record["ids"]))),
        factors=record["factors"],
        trials=record["trials"],
        layout_notes=record.get("layout_notes", ()),
        omission_notes=record.get("omission_notes", ()),
    )


def encode_jobs(jobs: Sequence[Job]) -> tuple[list[Model], list[dict[str, Any]]]:
    """Return the distinct models of `jobs`, and records that refer to them by index."""
    models: list[Model] = []
    indices: dict[tuple[Any, ...], int] = {}

    def register_model(model: Model) -> int:
        # Equal models can differ in their text and their restrictions.
        if (key := (model.text, model.restrictions, model.factors)) not in indices:
            indices[key] = len(models)
            models.append(model)
        return indices[key]

    records = [
        {
            "branch": job.branch.name,
            "universe": job.universe,
            "model": register_model(job.model),
            "conditions": job.group.conditions,
            "fitted_model": register_model(job.group.model),
            "has_trees_per_condition": job.group.has_trees_per_condition,
            "participants": job.participant_indices.tolist(),
            "omitted": job.omitted_indices,
            "design": job.design,
            "covariate": job.covariate,
            "skip_reason": job.skip_reason,
        }
        for job in jobs
    ]
    return models, records


def decode_jobs(
    records: Sequence[Mapping[str, Any]], models: Sequence[Model], data: Data, settings: Settings
) -> list[Job]:
    summed_data = data.summed_over_levels() if data.factors else data
    return [
        Job(
            branch=BRANCHES[record["branch"]],
            universe=record["universe"],
            settings=settings,
            model=models[record["model"]],
            group=ConditionGroup(
                record["conditions"],
                models[record["fitted_model"]],
                record["has_trees_per_condition"],
            ),
            full_data=summed_data if settings.is_summed(record["universe"]) else data,
            participant_indices=np.array(record["participants"], np.int64),
            omitted_indices=record["omitted"],
            design=record["design"],
            covariate=record["covariate"],
            skip_reason=record["skip_reason"],
        )
        for record in records
    ]


def _encode_column(column: pd.Series) -> dict[str, Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = _encode_column(column.cat.categories.to_series())
        codes, ordered = column.cat.codes.to_numpy(), column.cat.ordered
        return {"name": column.name, "levels": levels, "codes": codes, "ordered": ordered}
    cells = column.astype(object).where(column.notna(), None)
    values = [cell if isinstance(cell, str | int | float | None) else str(cell) for cell in cells]
    return {"name": column.name, "type": str(column.dtype), "values": values}


def _decode_column(record: Mapping[str, Any]) -> pd.Series:
    if "levels" in record:
        levels = _decode_column(record["levels"])
        return pd.Series(pd.Categorical.from_codes(record["codes"], levels, record["ordered"]))
    values = pd.Series(record["values"], dtype=object)
    return values.astype(record["type"]).where(values.notna())
