"""Conditions that are derived from a numeric covariate."""

from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from mpt_nb.data.column_names import find_column
from mpt_nb.data.dataset import Data, log_notes
from mpt_nb.data.participant_expressions import get_numeric_covariate
from mpt_nb.errors import InputError
from mpt_nb.utils.formatting import format_count, quote_value

MEDIAN = 0.5


def median_split(data: Data, covariate: str) -> Data:
    """Add the conditions "low" (`covariate` <= its median) and "high", crossed with the others.

    Participants without a value are excluded, and counted in `Data.notes`. A split loses
    information, which `correlate` does not.
    """
    return _split_and_log(data, covariate, MEDIAN)


def extreme_groups(data: Data, covariate: str, share: float = 0.25) -> Data:
    """Add the conditions "low" and "high", each with the proportion `share` of the participants.

    They are the two tails of `covariate`, including ties. All other participants are excluded,
    and counted in `Data.notes`.
    """
    if not (isinstance(share, Real) and 0 < share < MEDIAN):
        raise InputError(f"`share` must be a number between 0 and .5, got {share!r}.")
    return _split_and_log(data, covariate, share)


def split_at_quantiles(data: Data, covariate: str, proportion: float) -> Data:
    """Return the `proportion` of participants in each tail of `covariate`, as two conditions."""
    column = find_column(covariate, data.variables, "covariate")
    values = get_numeric_covariate(column, data)
    is_low = values <= values.quantile(proportion)
    upper_limit = values.quantile(1 - proportion)
    is_high = values > upper_limit if proportion == MEDIAN else values >= upper_limit
    if (is_low & is_high).any() or not (is_low.any() and is_high.any()):
        raise InputError(
            f"Too many participants have the same {quote_value(column)} to split them in two. "
            "Use it as the condition itself."
        )
    mask, name = (is_low | is_high).to_numpy(), f"{column}_group"
    while name in data.variables:
        name += "_"
    subset = data.subset(mask)
    groups = pd.Categorical(np.where(is_low, "low", "high")[mask], ["low", "high"])
    subset = subset.replace_variables(subset.variables.assign(**{name: groups}), [name])
    if mask.all():
        return subset
    missing_count, omitted_count = values.isna().sum(), (~mask).sum()
    reasons = {
        "without a value": missing_count,
        "between the extreme groups": omitted_count - missing_count,
    }
    note = (
        f"The split by {column} left out {omitted_count} of "
        f"{format_count(len(data), 'participant')} "
        f"({', '.join(f'{count} {reason}' for reason, count in reasons.items() if count)}), with "
        f"{data.counts[~mask].sum():,} of {data.counts.sum():,} trials."
    )
    return replace(subset, omission_notes=(*data.omission_notes, note))


def _split_and_log(data: Data, covariate: str, proportion: float) -> Data:
    """Call `split_at_quantiles`, and log the notes that it adds."""
    result = split_at_quantiles(data, covariate, proportion)
    log_notes(result.omission_notes[len(data.omission_notes) :])
    return result
