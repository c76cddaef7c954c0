"""`mpt-nb run`: a multiverse from files, into a directory."""

import argparse
import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

import pandas as pd

import mpt_nb as mpt
from mpt_nb.analysis.contrasts import ParsedContrast
from mpt_nb.branches.table_schemas import SCHEMAS
from mpt_nb.cli import FAILED, INTERRUPTED
from mpt_nb.cli.options import build_run_parser
from mpt_nb.cli.spec_builder import build_spec
from mpt_nb.data.dataset import Data
from mpt_nb.errors import InputError
from mpt_nb.models.model import Model
from mpt_nb.pipeline.scheduler import MultiverseRun
from mpt_nb.planning.plan import MultiversePlan
from mpt_nb.results.results import Results
from mpt_nb.storage.output_directory import RUN_FILE, FileContent, OutputDirectory
from mpt_nb.storage.spreadsheets import serialize_tables
from mpt_nb.summaries.diagnostics import summarize_diagnostics
from mpt_nb.utils.formatting import format_list
from mpt_nb.utils.progress import open_progress_bar

_TABLE_FILES = [f"{name}.csv" for name in (*SCHEMAS, "contrasts")]


def run(arguments: list[str]) -> int:
    options = build_run_parser().parse_intermixed_args(arguments)
    plan = build_spec(options).build_plan()
    model, data = plan.model, plan.data
    for text in options.contrast:
        ParsedContrast(text, model, data.between_design)
    for note in data.notes:
        print(note, file=sys.stderr)
    if options.export:
        from mpt_nb.plot.rendering import check_renderer  # it imports Altair

        check_renderer()
    output, analysis_key = OutputDirectory(options.out), _hash_analysis(options, model, data)
    with output.acquire_lock():
        _check_existing_files(output, options, analysis_key)
        results = _execute_plan(plan, options.scheduler, output.checkpoint_directory)
        statuses = set(results.diagnostics.status)
        is_complete = not statuses & {"cancelled", "failed"}
        if "done" in statuses or not output.find_files(_TABLE_FILES):
            _write_results(results, options, output, "" if is_complete else analysis_key)
        else:
            print(f"No fit finished, so {options.out} still has the tables of the earlier run.")
        if is_complete:
            output.delete_checkpoints()
    print(*summarize_diagnostics(results), sep="\n", file=sys.stderr)
    if "cancelled" in statuses:
        return INTERRUPTED
    return FAILED if "failed" in statuses or "done" not in statuses else 0


def _execute_plan(
    plan: MultiversePlan, scheduler_address: str | None, checkpoint_directory: Path
) -> Results:
    with (
        _connect_executor(scheduler_address) as executor,
        open_progress_bar(plan.settings.branches, sys.stderr.isatty()) as on_progress,
    ):
        return MultiverseRun(
            plan, executor=executor, checkpoints=checkpoint_directory
        ).execute_plan(on_progress)


@contextmanager
def _connect_executor(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. Install it with: pip install "mpt-nb[dask]"'
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client.get_executor()


def _hash_analysis(options: argparse.Namespace, model: Model, data: Data) -> str:
    """Return a key that is equal only for the same command on the same model and data."""
    ignored = ("out", "overwrite", "scheduler")
    settings = {name: value for name, value in vars(options).items() if name not in ignored}
    table = data.table if data.log is None else data.log
    return sha256(repr((settings, model.fingerprint, table.to_csv())).encode()).hexdigest()


def _check_existing_files(
    output: OutputDirectory, options: argparse.Namespace, analysis_key: str
) -> None:
    """Raise `InputError` before the fits if writing their results would lose or mix files."""
    recorded_files = output.list_recorded_files()
    if not options.export and RUN_FILE not in recorded_files and output.find_files([RUN_FILE]):
        raise InputError(
            f"The directory {options.out} has a {RUN_FILE} that would not match the new tables. "
            "Move it, choose another --out, or add --export and --overwrite to replace it."
        )
    patterns = [*_TABLE_FILES, *recorded_files]
    if options.export:
        from mpt_nb.reporting.export import EXPORT_PATTERNS  # slow to import

        patterns += EXPORT_PATTERNS
    partial_results = output.list_recorded_files(analysis_key)
    existing = [name for name in output.find_files(patterns) if name not in partial_results]
    if existing and not options.overwrite:
        raise InputError(
            f"The directory {options.out} already has {format_list(existing)}. "
            "Choose another --out, or add --overwrite to replace them."
        )


def _write_results(
    results: Results, options: argparse.Namespace, output: OutputDirectory, resume_key: str
) -> None:
    tables = results.tables
    if contrasts := [mpt.contrast(results, text) for text in options.contrast]:
        tables["contrasts"] = pd.concat(contrasts)
    files: dict[str, FileContent] = {**serialize_tables(tables)}
    try:
        if options.export:
            from mpt_nb.reporting.export import build_export_files  # it imports Altair

            files |= build_export_files(results, options.contrast)
    finally:
        output.write_files(files, resume_key, record=options.export or bool(resume_key))
    if not contrasts:
        (options.out / "contrasts.csv").unlink(missing_ok=True)
    print(f"Wrote {len(tables)} tables to {options.out}")
    for table in contrasts:
        for condition in table.condition.unique():
            print(f"\n{mpt.verdict(results, table.contrast[0], condition)}")
