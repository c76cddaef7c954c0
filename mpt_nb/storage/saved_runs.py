"""Saving and loading of results. docs/results.md describes the format."""

from mpt_nb.results.results import Results, validate_results
from mpt_nb.storage.archive import open_archive, write_archive
from mpt_nb.storage.migrations import migrate_content
from mpt_nb.storage.records import decode_data, decode_jobs, encode_data, encode_jobs
from mpt_nb.storage.spreadsheets import serialize_csv
from mpt_nb.utils.text_io import FilePath


def save(results: Results, path: FilePath) -> None:
    """Write the model, data, settings, tables and draws into one zip file, which `load` reads.

    An existing file at `path` is replaced only once the new one is complete.
    """
    validate_results(results)
    # Jobs with the same key share one outcome, which is stored once.
    outcomes = {id(outcome): outcome for outcome in results.outcomes.values()}
    outcome_indices = {identity: index for index, identity in enumerate(outcomes)}
    models, job_records = encode_jobs(list(results.outcomes))
    for record, outcome in zip(job_records, results.outcomes.values(), strict=True):
        record["outcome"] = outcome_indices[id(outcome)]
    content = {
        "versions": results.versions,
        "model": results.model,
        "data": encode_data(results.data),
        "settings": results.settings,
        "excluded": results.excluded,
        "outcomes": list(outcomes.values()),
        "models": models,
        "jobs": job_records,
    }
    tables = {f"tables/{name}.csv": table for name, table in results.tables.items() if len(table)}
    tables["data.csv"] = results.data.table
    text_files = {name: serialize_csv(table) for name, table in tables.items()}
    write_archive(path, content, text_files | {"model.eqn": results.model.text})


def load(path: FilePath) -> Results:
    """Return the results that `save` wrote to `path`. Nothing is fitted or validated again."""
    with open_archive(path) as stored:
        content = migrate_content(stored)
        data, settings = decode_data(content["data"]), content["settings"]
        jobs = decode_jobs(content["jobs"], content["models"], data, settings)
        outcomes = [content["outcomes"][record["outcome"]] for record in content["jobs"]]
        return Results(
            model=content["model"],
            data=data,
            settings=settings,
            outcomes=dict(zip(jobs, outcomes, strict=True)),
            excluded=content["excluded"],
            versions=content["versions"],
        )
