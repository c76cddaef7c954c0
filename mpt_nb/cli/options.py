"""The options of `mpt-nb run`."""

import argparse
from pathlib import Path
from typing import Any

from mpt_nb.branches.base import EFFORTS
from mpt_nb.branches.options import iter_options
from mpt_nb.branches.registry import BRANCHES
from mpt_nb.cli import BAD_INPUT, FAILED, INTERRUPTED
from mpt_nb.distributions.priors import PRESETS
from mpt_nb.readers.column_matching import COLUMN_ORDERS
from mpt_nb.results.settings import Settings


def build_run_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mpt-nb run",
        description="Fit a model in every branch, and write each table as <name>.csv.",
        epilog=f"The branches are {', '.join(BRANCHES)}. The exit status is {FAILED} if a branch "
        f"failed, {BAD_INPUT} for bad input and {INTERRUPTED} after Ctrl+C.",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="a model file, or a name from the catalogue")
    add(
        "data",
        metavar="DATA",
        type=Path,
        nargs="?",
        help="a CSV, MDT, Excel, SPSS or R file (default: the data of the multiTree project MODEL)",
    )
    add("--id", metavar="COLUMN", help="the participants' ids (default: the row number)")
    add("--condition", metavar="COLUMN", action="append", help="repeat it to cross columns")
    add(
        "--within",
        metavar="COLUMN",
        action="append",
        help="a within-subject factor, or NAME=1,2 for wide data; repeatable",
    )
    add(
        "--shared",
        metavar="NAME",
        nargs="+",
        action="extend",
        default=[],
        help="parameters equal across levels",
    )
    add("--sheet", metavar="NAME", help="which sheet or R object, if several have data")
    add("--header-row", metavar="N", type=int, help="the row with the column names, or 0 for none")
    add("--column-order", choices=COLUMN_ORDERS, help="for a match of columns by position")
    lists: dict[str, Any] = {"nargs": "*", "action": "extend"}
    add("--summary-rows", metavar="N", type=int, help="rows to skip; no N: there are none", **lists)
    add("--missing", metavar="CODE", help="codes for empty cells; no CODE: there are none", **lists)
    add("--covariates-file", metavar="FILE", type=Path, help="more covariates or conditions")
    add("--covariates-id", metavar="COLUMN", help="its ids (default: the column --id)")
    add("--response", metavar="COLUMN", help="makes DATA a log with a row per trial")
    add("--tree", metavar="COLUMN", action="append", help="the trials' trees, in a log; repeatable")
    add("--count", metavar="COLUMN", help="the trials in each row of a log, or 1")
    add("--item", metavar="COLUMN", help="the trials' items, in a log")
    add(
        "--ignore",
        metavar="VALUE",
        nargs="+",
        action="extend",
        default=[],
        help="trials to leave out of a log",
    )
    add(
        "--match",
        metavar="CATEGORY=NAME",
        nargs="+",
        action="extend",
        default=[],
        type=_parse_assignment,
        help="a category's column, or in a log its RESPONSE or TREE,RESPONSE; repeatable",
    )
    add("--out", metavar="DIRECTORY", type=Path, required=True, help="where the tables go")
    add("--overwrite", action="store_true", help="replace the files of an earlier run")
    add(
        "--restrict",
        metavar="TEXT",
        action="append",
        default=[],
        help='such as "g = .5"; repeatable',
    )
    add("--restrictions", metavar="FILE", type=Path, help="a file of them")
    add(
        "--branches",
        metavar="NAME",
        nargs="+",
        action="extend",
        help="default: all but latent_class and crossed",
    )
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--also-restrict", metavar="TEXT", help="a further universe with these", **repeated)
    add(
        "--also-exclude",
        metavar="RULE",
        help='a further universe without them, such as "age > 60"',
        **repeated,
    )
    add("--also-summed", action="store_true", help="a further universe with the levels summed")
    add("--predictor", metavar="FORMULA", help='such as "P ~ span"', **repeated)
    add("--covariate", metavar="COLUMN", help="for latent correlations", **repeated)
    add("--contrast", metavar="TEXT", help="writes contrasts.csv, and prints a verdict", **repeated)
    add(
        "--export",
        action="store_true",
        help="also write the charts, report, Excel file and run.zip",
    )
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster that runs the fits")
    add("--effort", choices=list(EFFORTS), default="standard", help="default: %(default)s")
    add("--priors", choices=list(PRESETS), nargs="+", action="extend", help="default: default")
    for name, default, option in iter_options(Settings):
        suffix = "" if default is None else " (default: %(default)s)"
        flag = f"--{name.replace('_', '-')}"
        add(flag, type=option.value_type, default=default, help=option.help_text + suffix)
    return parser


def _parse_assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} has no '='")
    return name.strip(), value.strip()
