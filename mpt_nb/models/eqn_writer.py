"""Serialization of paths in the EQN format that multiTree, TreeBUGS and MPTinR read."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from mpt_nb.models.paths import Paths


def format_eqn(
    paths: Paths,
    parameters: Sequence[str],
    category_trees: Sequence[str],
    categories: Sequence[str],
) -> str:
    """Return the text of an EQN file: the number of equations, and then one path per line.

    `category_trees` has the tree name of each of `categories`. A category without a path gets the
    equation 0.
    """
    parameter_names = sanitize_eqn_names(parameters)
    trees = list(dict.fromkeys(category_trees))
    tree_names = dict(zip(trees, sanitize_eqn_names(trees), strict=True))
    products_by_category: list[list[str]] = [[] for _ in categories]
    for category_index, constant, successes, failures in zip(*paths, strict=True):
        factors = []
        for column in np.flatnonzero(successes + failures):
            name = parameter_names[column]
            factors += [name] * successes[column] + [f"(1-{name})"] * failures[column]
        if constant != 1 or not factors:
            factors.append(np.format_float_positional(constant, trim="-"))
        products_by_category[category_index].append("*".join(factors))
    rows = zip(category_trees, sanitize_eqn_names(categories), products_by_category, strict=True)
    lines = [
        f"{tree_names[tree]} {category} {product}"
        for tree, category, products in rows
        for product in products or ["0"]
    ]
    return "\n".join([str(len(lines)), *lines, ""])


def sanitize_eqn_names(names: Iterable[str]) -> list[str]:
    """Return `names` with subscripts as suffixes (c[1] is c_1), and with duplicates numbered."""
    unique_names: dict[str, None] = {}
    for name in names:
        candidate = re.sub(r"[^\w.]+", "_", name[:-1]) if name.endswith("]") else name
        while candidate in unique_names:
            candidate = f"{candidate}_{len(unique_names)}"
        unique_names[candidate] = None
    return list(unique_names)
