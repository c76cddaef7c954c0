"""Example studies. `examples.toml` describes them, and `bundled/CREDITS.md` has the licences."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd

from mpt_nb.data.cells import convert_to_text
from mpt_nb.data.dataset import Data
from mpt_nb.datasets.downloads import DOWNLOADS
from mpt_nb.models.catalogue import catalogue
from mpt_nb.models.model import Model
from mpt_nb.models.reading import read_model
from mpt_nb.readers.counts import read_data
from mpt_nb.readers.participants import list_levels
from mpt_nb.readers.registry import read_table
from mpt_nb.utils.arguments import validate_choice

_BUNDLED_DIRECTORY = files(__package__) / "bundled"


@dataclass(frozen=True)
class Study:
    """An example study: its model, its data and a description."""

    name: str
    model: Model
    data: Data
    description: str


def example(name: str) -> Study:
    """Return the study `name`, which is one of those that `examples()` lists.

    Data that are not bundled are downloaded once, into the directory in the environment variable
    MPT_NB_DATA or else into the user's cache directory.
    """
    model, entry = load_example_model(name), _load_example_entries()[name]
    download = DOWNLOADS.get(name)
    table = read_table(
        download.fetch_file() if download else (_BUNDLED_DIRECTORY / f"{name}.csv").read_bytes()
    )
    if labels := entry.get("labels"):
        condition_labels = convert_to_text(table[entry["condition"]]).map(labels)
        table[entry["condition"]] = pd.Categorical(condition_labels, list(labels.values()))
    if factor := entry.get("within"):
        model = model.within({factor: list_levels(table, factor)})
    data = read_data(
        table, model, entry.get("id"), entry.get("condition"), columns=entry.get("columns")
    )
    return Study(name, model, data, entry["description"])


def load_example_model(name: str) -> Model:
    """Return the base model of the study `name`, without factors. Nothing is downloaded."""
    validate_choice("example", name, _load_example_entries())
    entry = _load_example_entries()[name]
    if "model" in entry:
        equations = catalogue()[entry["model"]].equations
    else:
        equations = (_BUNDLED_DIRECTORY / f"{name}.eqn").read_text("utf-8")
    for old_name, new_name in entry.get("rename", {}).items():
        equations = re.sub(rf"\b{old_name}\b", new_name, equations)
    return read_model(equations, entry.get("restrictions"))


def examples() -> pd.DataFrame:
    """Return a table of each example's `name` and `description`, and whether it is `bundled`."""
    return pd.DataFrame(
        {"name": name, "description": entry["description"], "bundled": name not in DOWNLOADS}
        for name, entry in _load_example_entries().items()
    )


@cache
def _load_example_entries() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "examples.toml").read_text("utf-8"))
