"""Access to the reference studies in the optional directory `../shared`, next to the checkout."""

from pathlib import Path

import pytest

import mpt_nb as mpt

REFERENCE_DIRECTORY = Path(__file__).resolve().parents[3] / "shared"
# The restrictions of each study's model, and the column arguments of its reader.
_READ_ARGUMENTS = {
    "arnold2013": (["D1 = D2 = D3", "d1 = d2", "a = g"], {"id": "subject", "condition": "group"}),
    "bayen1990": (["a = u"], {"id": "id", "condition": "group"}),
    "broeder2013": ([], {}),
    "kuhlmann2011": ([], {"id": "Subject", "condition": "ExpCond"}),
    "riefer2002": ([], {"id": "ID", "condition": "group"}),
    "roc6": ([], {"id": "id", "condition": "exp"}),
    "smith2011": ([], {}),
    "smith2011_span_groups": ([], {"condition": "WM_EX"}),
    "singmann2013": ([], {"id": "id", "tree": "type", "response": "resp", "item": "stim"}),
}


def get_reference_path(*parts):
    """Return the path of `parts` in the reference directory, or skip the test if it is missing."""
    path = REFERENCE_DIRECTORY.joinpath(*parts)
    if not path.exists():
        pytest.skip("the reference material is missing from ../shared")
    return path


def read_study(name):
    """Return the model and the data of the reference study `name`."""
    restrictions, columns = _READ_ARGUMENTS[name]
    model = mpt.read_model(get_reference_path("studies", name, "model.eqn"), restrictions)
    if name == "riefer2002":
        model = model.within({"trial": range(1, 7)})
    reader = mpt.read_trials if "response" in columns else mpt.read_data
    return model, reader(get_reference_path("studies", name, "data.csv"), model, **columns)
