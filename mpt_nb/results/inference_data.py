"""Conversion of a fit's draws to ArviZ's format."""

import numpy as np
import xarray

from mpt_nb.branches.base import FitResult, PosteriorVariable
from mpt_nb.results.jobs import Job


def build_inference_data(job: Job, fit: FitResult, condition: str) -> xarray.DataTree:
    """Return a labelled copy of `fit.draws`. Of a fit that a formula joins, only the estimates of
    `condition` are included."""
    names = job.group.model.parameters
    coordinates = {"parameter": names, "parameter2": names, "id": job.data.ids}
    if job.design is not None:
        effects = job.design.effects
        coordinates["effect"] = tuple(f"{names[e.parameter]} ~ {e.term}" for e in effects)
    groups = {}
    for group_name, variables in fit.draws.items():
        if group_name == "posterior" and not job.group.has_trees_per_condition:
            dims, values = variables["estimate"]
            estimate = PosteriorVariable(dims, values[..., list(job.map_parameter_keys(condition))])
            variables = {**variables, "estimate": estimate}
        dataset = xarray.Dataset(
            {
                name: (("chain", "draw", *dims), values.copy())
                for name, (dims, values) in variables.items()
            }
        )
        groups[group_name] = dataset.assign_coords(
            {dim: np.array(coordinates.get(str(dim), range(n))) for dim, n in dataset.sizes.items()}
        )
    return xarray.DataTree.from_dict(groups)
