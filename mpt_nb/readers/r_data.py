"""Reader of R's RData and RDS files."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from rdata import conversion, parser

_CONTAINER_TYPES = (parser.RObjectType.LIST, parser.RObjectType.VEC)


def parse_r_objects(content: bytes) -> dict[str, pd.DataFrame]:
    """Return each data frame, matrix, two-way table and numeric vector, by its name."""
    constructors = {**conversion.DEFAULT_CLASS_MAP, "data.frame": _construct_data_frame}
    with warnings.catch_warnings(action="ignore"):  # of classes without a constructor
        parsed = parser.parse_data(content)
        _remove_repeated_dimension_names(parsed.object)
        converted = conversion.convert(parsed, constructors, default_encoding="utf8")
    objects = converted if isinstance(converted, dict) else {"": converted}
    frames = {str(name): _convert_to_frame(value) for name, value in objects.items()}
    return {name: frame for name, frame in frames.items() if frame is not None}


def _remove_repeated_dimension_names(node: Any) -> None:
    """rdata keys the dimensions by name, which fails for the names "" and "" of `table(a, b)`."""
    if not isinstance(node, parser.RObject):
        return
    dimnames = _find_attribute(node, b"dimnames")
    names = dimnames and _find_attribute(dimnames, b"names")
    if dimnames and names and len({name.value for name in names.value}) < len(names.value):
        dimnames.attributes = None
    if node.info.type in _CONTAINER_TYPES:
        for child in node.value:
            _remove_repeated_dimension_names(child)


def _find_attribute(node: parser.RObject, name: bytes) -> parser.RObject | None:
    entry = node.attributes
    while entry is not None and entry.tag is not None:
        symbol = entry.tag.referenced_object or entry.tag
        value, following = entry.value
        if symbol.value.value == name:
            return value
        entry = following
    return None


def _construct_data_frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> Any:
    """Construct a data frame in which each matrix column is split into vectors."""
    flat: dict[str, Any] = {}
    for name, column in columns.items():
        matrix = _convert_to_frame(column) if getattr(column, "ndim", 1) == 2 else None
        if matrix is None:
            flat[name] = column
            continue
        for label in matrix:
            part_name = label if isinstance(label, str) else f"{name}_{label + 1}"
            flat[part_name] = matrix[label].to_numpy()
    return conversion.DEFAULT_CLASS_MAP["data.frame"](flat, attributes)


def _convert_to_frame(value: Any) -> pd.DataFrame | None:
    """Convert a matrix, or a vector as one row. Row names become the index."""
    if isinstance(value, pd.DataFrame):
        return value
    is_numeric = hasattr(value, "dtype") and value.dtype.kind in "if"
    if not (is_numeric and value.ndim in (1, 2) and value.size > 1):
        return None
    has_names = hasattr(value, "dims")  # an xarray.DataArray
    numbers = np.ma.filled(np.ma.asarray(value.data if has_names else value, float), np.nan)
    frame = pd.DataFrame(np.atleast_2d(numbers))
    if has_names and value.dims[-1] in value.coords:
        frame.columns = value.coords[value.dims[-1]].to_numpy().tolist()
    if has_names and value.ndim == 2 and (dimension := value.dims[0]) in value.coords:
        name = None if dimension in ("", "dim_0") else str(dimension)
        frame.index = pd.Index(value.coords[dimension].to_numpy().tolist(), name=name)
    return frame
