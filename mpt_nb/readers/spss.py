"""Reader of SPSS data files."""

import io

import pandas as pd
import pyreadstat

from mpt_nb.readers.tables import normalize_frame, set_value_codes
from mpt_nb.utils.text_io import normalize_cell_text


def parse_spss(content: bytes) -> pd.DataFrame:
    """Return the table, with each fully labelled column as a categorical of its labels."""
    frame, metadata = pyreadstat.read_sav(io.BytesIO(content))
    value_codes = {}
    for column, labels in metadata.variable_value_labels.items():
        # Labels on only the ends of a scale, or on a code for missing data, name no groups.
        if frame[column].dropna().isin(labels).all() and len(set(labels.values())) == len(labels):
            if pd.api.types.is_numeric_dtype(frame[column]):
                value_codes[column] = {
                    normalize_cell_text(label): code for code, label in labels.items()
                }
            levels = [labels[code] for code in sorted(labels)]
            frame[column] = pd.Categorical(frame[column].map(labels), levels)
    table = normalize_frame(frame)
    set_value_codes(table, value_codes)
    return table
