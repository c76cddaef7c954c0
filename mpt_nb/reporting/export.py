"""The export of results to a directory. Importing this module does not import Altair."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from mpt_nb.reporting.html_report import CONTRAST_NAME_PREFIX, build_sections, render_report
from mpt_nb.reporting.script import code
from mpt_nb.reporting.views import VIEWS
from mpt_nb.results.results import Results
from mpt_nb.storage.output_directory import RUN_FILE, FileContent, OutputDirectory
from mpt_nb.storage.saved_runs import save
from mpt_nb.storage.spreadsheets import serialize_excel, serialize_tables
from mpt_nb.utils.text_io import FilePath

_REPORT_FILE = "report.html"
_WORKBOOK_FILE = "tables.xlsx"
_SCRIPT_FILE = "reproduce_analysis.py"
_CHART_STEM_PATTERNS = (
    f"{CONTRAST_NAME_PREFIX}[0-9]*",
    *(name for name, view in VIEWS.items() if view.report_title is not None),
)
# Glob patterns of all files that `build_export_files` can return.
EXPORT_PATTERNS = (
    *(f"{stem}.{suffix}" for stem in _CHART_STEM_PATTERNS for suffix in ("svg", "png")),
    _WORKBOOK_FILE,
    _REPORT_FILE,
    _SCRIPT_FILE,
    RUN_FILE,
)


def export(results: Results, folder: FilePath, contrasts: str | Sequence[str] = ()) -> None:
    """Write the tables, the charts, the report, a script and the run to the directory `folder`.

    Tables are written as CSV and Excel, charts as SVG and as PNG at 600 ppi, the script as
    reproduce_analysis.py and the run as run.zip. Each expression in `contrasts` adds its
    specification curve.

    Files with those names are replaced. Other files of an earlier export are deleted, unless they
    have been edited since.
    """
    files = build_export_files(results, contrasts) | serialize_tables(results.tables)
    output_directory = OutputDirectory(Path(folder).expanduser())
    with output_directory.acquire_lock():
        output_directory.write_files(files)


def build_export_files(results: Results, contrasts: str | Sequence[str]) -> dict[str, FileContent]:
    """Return everything that `export` writes except the CSV tables, by file name."""
    from mpt_nb.plot.rendering import convert_svg_to_png  # deferred, because it imports Altair

    sections = build_sections(results, contrasts)
    return {
        **{f"{section.name}.svg": section.svg.encode() for section in sections},
        **{f"{section.name}.png": convert_svg_to_png(section.svg) for section in sections},
        _WORKBOOK_FILE: serialize_excel(results.tables),
        _REPORT_FILE: render_report(results, sections).encode(),
        _SCRIPT_FILE: code(results).encode(),
        RUN_FILE: partial(save, results),
    }
