"""Check every branch against simulated true values, and print the tables of docs/validation.md.

Run `python -m calibration` from the checkout. Each replication has its own seed and is appended to
a file in the output directory, so an interrupted run resumes. After a change to a branch, delete
its files from that directory.
"""

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from tqdm import tqdm

from calibration.design import CELLS, CalibrationCell
from calibration.summary import print_report
from mpt_nb.utils.process_state import get_cpu_count


def main() -> int:
    options = _build_parser().parse_args()
    output_directory = options.output_directory
    output_directory.mkdir(parents=True, exist_ok=True)

    # Sorting by progress advances all cells at the same rate, so a partial run covers each cell.
    pending = sorted(
        (index / cell.replication_count, cell, index)
        for cell in CELLS
        if cell.get_path(output_directory).match(options.pattern)
        for index in range(
            len(cell.read_replications(output_directory)),
            round(options.fraction * cell.replication_count),
        )
    )
    cells = [cell for _, cell, _ in pending]
    indices = [index for _, _, index in pending]
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as executor:
        replications = executor.map(CalibrationCell.run_replication, cells, indices)
        for cell, rows in zip(cells, tqdm(replications, total=len(cells)), strict=True):
            with cell.get_path(output_directory).open("a") as file:
                print(json.dumps(rows), file=file)
    return 0 if print_report(output_directory) else 1


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m calibration", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="*", help="the cells to run, as in '*beta*'")
    parser.add_argument(
        "--folder",
        dest="output_directory",
        metavar="FOLDER",
        type=Path,
        default=Path(__file__).with_name("results"),
    )
    parser.add_argument("--workers", type=int, default=get_cpu_count())
    parser.add_argument("--fraction", type=float, default=1.0, help="of each cell's replications")
    return parser


if __name__ == "__main__":
    sys.exit(main())
