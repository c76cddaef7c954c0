"""Conversion of the options of `mpt-nb run` to an `AnalysisSpec`."""

import argparse

import pandas as pd

from mpt_nb.branches.options import iter_options
from mpt_nb.data.column_names import find_column
from mpt_nb.errors import InputError
from mpt_nb.models.catalogue import catalogue
from mpt_nb.models.model import Model
from mpt_nb.models.reading import read_model, read_model_file
from mpt_nb.pipeline.spec import AnalysisSpec, DataSpec, build_settings
from mpt_nb.readers.column_matching import promote_header_row
from mpt_nb.readers.options import parse_options
from mpt_nb.readers.participants import list_levels
from mpt_nb.readers.registry import read_table
from mpt_nb.readers.trial_codes import Code, find_ignored_rows
from mpt_nb.readers.trials import ONE_TRIAL_PER_ROW, TrialColumns, find_code_columns
from mpt_nb.results.settings import Settings


def build_spec(options: argparse.Namespace) -> AnalysisSpec:
    entry = None if options.model.exists() else catalogue().get(str(options.model))
    model = read_model(entry.equations if entry else options.model, options.restrictions)
    model = model.restrict([*(entry.restrictions if entry else ()), *options.restrict])
    if entry:
        entry.check_design(model)
    if options.data is None and (entry or not read_model_file(options.model).mdt_text):
        raise InputError("DATA is required, unless MODEL is a multiTree project with data sets.")
    table = read_table(options.data or options.model, options.sheet, header_row=options.header_row)
    if options.response is None and options.header_row is None:
        table = promote_header_row(table, model.base_model)
    model = _add_factors(model, table, options)
    return AnalysisSpec(model, _build_data_spec(table, options), _build_run_settings(options))


def _add_factors(model: Model, table: pd.DataFrame, options: argparse.Namespace) -> Model:
    if options.shared and not options.within:
        raise InputError("--shared needs a factor. Name its column with --within.")
    table = table[~table.index.isin(options.summary_rows or ())]
    if options.within and options.response is not None:
        code_columns = find_code_columns(table, TrialColumns(options.response, options.tree))
        table = table[~find_ignored_rows(table, code_columns, options.ignore)]
    for text in options.within or ():
        name, _, level_text = text.partition("=")
        if level_text:
            levels = level_text.split(",")
        else:
            name = find_column(name, table, "within-subject factor")
            levels = list_levels(table, name)
        model = model.within({name: levels}, options.shared)
    return model


def _build_data_spec(table: pd.DataFrame, options: argparse.Namespace) -> DataSpec:
    trial_columns = None
    if options.response is not None:
        count = ONE_TRIAL_PER_ROW if options.count == str(ONE_TRIAL_PER_ROW) else options.count
        trial_columns = TrialColumns(options.response, options.tree, options.item, count)
    elif options.tree or options.item or options.count or options.ignore:
        raise InputError("--tree, --item, --count and --ignore are for a log. Add --response.")
    return DataSpec(
        table,
        id=options.id,
        conditions=tuple(options.condition or ()),
        categories=_parse_matches(options),
        trial_columns=trial_columns,
        ignore=options.ignore,
        options=parse_options(options.summary_rows, options.missing, options.column_order),
        covariate_table=options.covariates_file and read_table(options.covariates_file),
        covariate_id=options.covariates_id,
    )


def _parse_matches(options: argparse.Namespace) -> dict[str, str] | dict[str, list[Code]]:
    """Parse --match into each category's column name, or its response codes with --response."""
    if options.response is None:
        if len(columns := dict(options.match)) < len(set(options.match)):
            raise InputError("--match gives one category two columns. Add them up in the file.")
        return columns
    codes: dict[str, list[Code]] = {}
    for category, text in options.match:
        codes.setdefault(category, []).append(tuple(text.split(",", len(options.tree or ()))))
    return codes


def _build_run_settings(options: argparse.Namespace) -> Settings:
    return build_settings(
        branches=options.branches and " ".join(options.branches).replace(",", " ").split(),
        effort=options.effort,
        priors=options.priors or (),
        extra_restrictions=options.also_restrict,
        extra_exclusions=options.also_exclude,
        includes_summed=options.also_summed,
        predictors=options.predictor,
        covariates=options.covariate,
        **{name: getattr(options, name) for name, _, _ in iter_options(Settings)},
    )
