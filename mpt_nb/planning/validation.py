"""Validation of a model and its data before any fit."""

import numpy as np

from mpt_nb.data.dataset import Data
from mpt_nb.errors import InputError
from mpt_nb.models.model import Model, validate_model
from mpt_nb.stats.identifiability import check_identified
from mpt_nb.stats.multinomial import get_reachable_mask
from mpt_nb.utils.formatting import format_list, quote_value


def validate_model_and_data(model: Model, data: Data) -> None:
    """Raise `InputError` unless `data` were read for the categories of `model`."""
    validate_model(model)
    if not isinstance(data, Data):
        raise InputError(
            f"`data` must be a Data from read_data or read_trials, got a {type(data).__name__}."
        )
    if data.categories != model.categories:
        raise InputError(
            f"The data were read for the categories {format_list(data.categories)}, and the model "
            f"has {format_list(model.categories)}. Read the data again with this model."
        )


def validate_fit_inputs(model: Model, data: Data) -> None:
    """Raise `InputError` if `data` have an impossible response or do not identify `model`."""
    validate_model_and_data(model, data)
    if len(impossible := np.argwhere((data.counts > 0) & ~get_reachable_mask(model))):
        row, column = impossible[0]
        raise InputError(
            f"Participant {quote_value(data.ids[row])} has responses in "
            f"{quote_value(model.categories[column])}, to which the model gives the probability 0. "
            "Remove the restriction that rules it out, or correct the counts."
        )
    check_identified(model, data)
