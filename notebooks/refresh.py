"""Execute notebooks and store their outputs, with a static image of each chart.

Usage: python notebooks/refresh.py NOTEBOOK ...
Repository viewers render neither widgets nor Vega-Lite, so only images and text are stored.
"""

import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

CELL_TIMEOUT_SECONDS = 1800


def refresh_notebook(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(
        notebook, timeout=CELL_TIMEOUT_SECONDS, record_timing=False, store_widget_state=False
    ).execute()
    for cell in notebook.cells:
        if "widget" in cell.metadata.get("tags", ()):
            cell.outputs = []
        for output in cell.get("outputs", ()):
            output.get("data", {}).pop("application/vnd.vegalite.v5+json", None)
    notebook.metadata.pop("language_info", None)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    os.environ["MPT_NB_PICTURES"] = "1"
    for argument in sys.argv[1:]:
        refresh_notebook(Path(argument))
