"""`mpt-nb` opens the explorer, and `mpt-nb run` does its job without a browser."""

import argparse
import io
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mpt_nb.errors import AmbiguousInputError, InputError

NOTEBOOK = "mpt-explorer.ipynb"
_CELL = """\
# Press Shift+Enter to open the explorer.
import mpt_nb as mpt
explorer = mpt.Explorer()
explorer"""
_OPTION_NAMES = {"id": "covariates-id"}  # the others are named after their argument
FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected stream on Windows is cp1252, which has no Greek letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if arguments[:1] != ["run"]:
            return _open_explorer(arguments)
        from mpt_nb.cli.batch import run  # it imports pandas

        return run(arguments[1:])
    except (InputError, OSError) as error:
        print(f"mpt-nb: {error}", file=sys.stderr)
        if isinstance(error, AmbiguousInputError):
            option = _OPTION_NAMES.get(error.argument, error.argument.replace("_", "-"))
            print(f"The option for `{error.argument}` is --{option}.", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


def _open_explorer(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="mpt-nb",
        description=f"Open the explorer in JupyterLab, on {NOTEBOOK}, which is made if need be. "
        "Other options, such as --port and --no-browser, go to JupyterLab.",
        epilog="To fit without a browser, see: mpt-nb run --help",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--notebook-dir",
        "--ServerApp.root_dir",
        dest="directory",
        type=Path,
        default=Path(),
        help="where the notebook is (default: this directory)",
    )
    options, jupyter_arguments = parser.parse_known_args(arguments)
    directory = options.directory.expanduser().resolve()
    _create_notebook(directory / NOTEBOOK)

    from jupyterlab.labapp import LabApp

    LabApp.launch_instance(
        [
            f"--ServerApp.root_dir={directory}",
            f"--LabApp.default_url=/lab/tree/{NOTEBOOK}",
            *jupyter_arguments,
        ]
    )
    return 0


def _create_notebook(path: Path) -> None:
    from nbformat import v4

    notebook = v4.new_notebook(
        cells=[v4.new_code_cell(_CELL)],
        # Without this, JupyterLab first asks which kernel to use.
        metadata={
            "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}
        },
    )
    with suppress(FileExistsError), path.open("x", encoding="utf-8") as file:
        file.write(v4.writes(notebook))
