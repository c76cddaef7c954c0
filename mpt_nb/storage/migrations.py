"""Conversion of a saved run's decoded content from each format to the next."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from mpt_nb.branches.registry import BRANCHES
from mpt_nb.planning.job_builder import JobBuilder
from mpt_nb.storage.archive import FORMAT
from mpt_nb.storage.records import decode_data, encode_jobs

Content: TypeAlias = dict[str, Any]
_FORMAT_1_MAX_INTERVAL_WIDTH = 0.99


def migrate_content(content: Content) -> Content:
    for number in range(content["format"], FORMAT):
        content = _MIGRATIONS[number](content) | {"format": number + 1}
    return content


def _migrate_format_1(content: Content) -> Content:
    """Add what format 1 left implicit: each job's participants, models and design matrix, the
    interval width at which its bootstrap branches always excluded estimates, and an empty p."""
    for fit in filter(None, (outcome.fit for outcome in content["outcomes"])):
        for name in fit.tables.keys() & {"fit", "individual_fit"}:
            fit.tables[name].setdefault("p", math.nan)
    settings = content["settings"]
    if any(BRANCHES[name].is_bootstrap for name in settings.branches):
        settings = replace(settings, max_interval_width=_FORMAT_1_MAX_INTERVAL_WIDTH)
    builder = JobBuilder(content["model"], decode_data(content["data"]), settings)
    jobs_by_name = {
        (job.branch.name, job.universe, job.group.conditions, job.covariate): job
        for job in builder.build_jobs(content["excluded"])
    }
    models, records = encode_jobs([jobs_by_name[entry[:-1]] for entry in content["jobs"]])
    for record, entry in zip(records, content["jobs"], strict=True):
        record["outcome"] = entry[-1]
    return content | {"settings": settings, "models": models, "jobs": records}


# Each function converts the format of its key to the next.
_MIGRATIONS: dict[int, Callable[[Content], Content]] = {1: _migrate_format_1}
