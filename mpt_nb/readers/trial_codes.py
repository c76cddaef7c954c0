"""The codes of a trial log, and their assignment to a model's categories."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from mpt_nb.data.cells import convert_to_text
from mpt_nb.data.column_names import normalize_name
from mpt_nb.errors import InputError
from mpt_nb.models.factors import find_level
from mpt_nb.models.model import Model
from mpt_nb.readers.column_matching import check_categories
from mpt_nb.utils.arguments import ensure_list
from mpt_nb.utils.text_io import normalize_cell_text

# A trial's values in the tree columns, if there are any, followed by its response.
Code: TypeAlias = tuple[str, ...]


def factorize_codes(table: pd.DataFrame, columns: Sequence[str]) -> tuple[np.ndarray, list[Code]]:
    """Return each row's index into the sorted distinct codes in `columns`, and those codes."""
    texts = [convert_to_text(table[column]) for column in columns]
    indices = np.zeros(len(table), np.int64)
    for text in texts:
        value_indices, values = pd.factorize(text, sort=True)
        _, first_rows, indices = np.unique(
            indices * len(values) + value_indices, return_index=True, return_inverse=True
        )
    return indices, list(zip(*(text.iloc[first_rows] for text in texts), strict=True))


def parse_codes(values: Iterable[object]) -> list[Code]:
    """Convert users' values, each a tuple or a single cell, to codes."""
    return [
        tuple(map(normalize_cell_text, v)) if isinstance(v, tuple) else (normalize_cell_text(v),)
        for v in values
    ]


def find_ignored_rows(table: pd.DataFrame, columns: Sequence[str], ignore: object) -> np.ndarray:
    """Return which rows have a code in `ignore`, or a single value in it as part of their code."""
    ignored = set(parse_codes(ensure_list(ignore)))
    if not ignored:
        return np.zeros(len(table), bool)
    indices, codes = factorize_codes(table, columns)
    is_ignored = np.array([not ignored.isdisjoint([code, *zip(code)]) for code in codes])
    if is_ignored.all():
        raise InputError("Every trial of the log is ignored. Ignore fewer values.")
    return is_ignored[indices]


def match_codes(model: Model, codes: list[Code], mapping: Mapping[str, object]) -> dict[Code, str]:
    """Return the category of each code in `mapping`, and of each of the `codes` that names a
    category which `mapping` does not have."""
    check_categories(mapping, model)
    matches: dict[Code, str] = {}
    for category, values in mapping.items():
        for code in parse_codes(values if isinstance(values, list | set) else [values]):
            if matches.setdefault(code, category) != category:
                raise InputError(f"{format_code(code)} is matched to two categories. Choose one.")
    named = {code: find_category(model, code) for code in codes if code not in matches}
    return matches | {code: name for code, name in named.items() if name and name not in mapping}


def find_tree(model: Model, code: Code) -> str | None:
    """Return the tree that `code` names. Several tree columns are joined: old_strong."""
    name = "_".join(code[:-1])
    similar = [tree for tree in model.trees if normalize_name(tree) == normalize_name(name)]
    return find_level(name, model.trees) or (similar[0] if len(similar) == 1 else None)


def find_category(model: Model, code: Code) -> str | None:
    """Return the category that `code` names: (old, yes) is `yes` of tree `old`, or `old_yes`."""
    tree_name, response = "_".join(code[:-1]), code[-1]
    if len(code) == 1:
        candidates = dict(zip(model.categories, model.categories, strict=True))
    else:
        tree = find_tree(model, code)
        indices = [j for j, t in enumerate(model.tree_of_category) if model.trees[t] == tree]
        candidates = {
            names[index]: model.categories[index]
            for names in (model.responses, model.categories)
            for index in indices
        }
    if (name := find_level(response, list(candidates))) is not None:
        return candidates[name]
    spellings = [response, f"{tree_name}_{response}", f"{tree_name}_said_{response}"]
    keys = set(map(normalize_name, spellings))
    similar = {category for name, category in candidates.items() if normalize_name(name) in keys}
    return similar.pop() if len(similar) == 1 else None


def format_code(code: Code) -> str:
    return " + ".join(value or "(empty)" for value in code)
