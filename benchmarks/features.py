"""In-process timings of the analysis functions, covariate models and widgets."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

import mpt_nb as mpt
from benchmarks import cases
from benchmarks.cases import BenchmarkCase, Row
from mpt_nb.planning.plan import MultiversePlan
from mpt_nb.results.settings import parse_settings
from mpt_nb.utils.process_state import limit_blas_threads
from mpt_nb.widgets.tabs.result_tabs import ResultTabs

_PAIR_CLUSTERING_VALUES = {
    "young": {"c": 0.45, "r": 0.5, "u": 0.25},
    "old": {"c": 0.42, "r": 0.25, "u": 0.16},
}
_TIMED_SEED_COUNT = 3


def _time_call(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def _load_cases() -> list[BenchmarkCase]:
    return [cases.simulate_source_monitoring(40), cases.load_study("smith2011")]


def _add_span_covariate(case: BenchmarkCase) -> mpt.Data:
    """Return the data with a covariate "span" that correlates about .3 with the first category."""
    counts = case.data.counts[:, 0]
    span = counts / counts.std() + np.random.default_rng(0).normal(0, 3, len(counts))
    return mpt.read_data(case.data.table.assign(span=span), case.model)


def _time_trait_fit(model: mpt.Model, data: mpt.Data, **options: str) -> float:
    """Return the median seconds of the last job, which is the joint model if `options` add one.

    The first seed includes the compilation, and is excluded.
    """
    durations = []
    with limit_blas_threads():
        for seed in range(1 + _TIMED_SEED_COUNT):
            plan = MultiversePlan(model, data, parse_settings("trait", seed=seed, **options))
            durations.append(plan.initial_jobs[-1].run().seconds)
    return median(durations[1:])


def measure_covariate_fits() -> Iterator[Row]:
    """Yield the seconds of `trait` without a covariate, with a formula, and as a joint model."""
    for case in _load_cases():
        time_fit = partial(_time_trait_fit, case.model, _add_span_covariate(case))
        baseline_seconds = time_fit()
        joint_seconds = time_fit(covariates="span")
        formula_seconds = time_fit(predictors=f"{case.model.parameters[0]} ~ span")
        yield {
            "case": case.name,
            "plain": baseline_seconds,
            "formula": formula_seconds,
            "joint": joint_seconds,
            "formula / plain": formula_seconds / baseline_seconds,
            "joint / plain": joint_seconds / baseline_seconds,
        }


def measure_analysis_functions() -> Iterator[Row]:
    """Yield the seconds of the first call of each function, on results of the default branches."""
    rows: dict[str, Row] = {}
    for case in _load_cases():
        model, data = case.model, _add_span_covariate(case)
        results = mpt.multiverse(model, data, progress=False)
        first_parameter, second_parameter = model.parameters[:2]
        difference = f"{first_parameter} - {second_parameter}"
        restricted_model = model.restrict(f"{first_parameter} = {second_parameter}")
        with TemporaryDirectory() as directory:
            arguments_by_function = {
                mpt.correlate: (results, "span"),
                mpt.compare_branches: (results, "beta", "trait"),
                mpt.contrast: (results, difference),
                mpt.homogeneity_test: (model, data),
                mpt.verdict: (results, difference),
                mpt.agreement: (results,),
                mpt.predictive_checks: (results,),
                mpt.information_criteria: (results,),
                mpt.likelihood_ratio_test: (model, data, f"{first_parameter} < {second_parameter}"),
                mpt.compare_models: ({"free": model, "equal": restricted_model}, data),
                mpt.save: (results, Path(directory) / "run.zip"),
                mpt.load: (Path(directory) / "run.zip",),
                mpt.report: (results, Path(directory) / "run.html"),
            }
            for function, arguments in arguments_by_function.items():
                row = rows.setdefault(function.__name__, {"function": function.__name__})
                row[case.name] = _time_call(partial(function, *arguments))
    yield from rows.values()


def measure_explorer_views() -> Iterator[Row]:
    """Yield the kernel-side seconds of each view. A tab's first view includes opening the tab."""
    rows: dict[tuple[str, str], Row] = {}
    for case in _load_cases():
        tabs = ResultTabs()
        tabs.show_results(mpt.multiverse(case.model, _add_span_covariate(case), progress=False))
        for title, tab in reversed(tabs.by_title.items()):
            open_seconds = _time_call(partial(tabs.open_tab, title))
            for label, view in tab.view.options or [("", None)]:
                view_seconds = _time_call(partial(setattr, tab.view, "value", view))
                row = rows.setdefault((title, label), {"tab": title, "view": label})
                row[case.name] = open_seconds + view_seconds
                open_seconds = 0
    yield from rows.values()


def measure_teaching_features() -> Iterator[Row]:
    """Yield the seconds of simulated power analyses, and of the slowest redraw after a slider."""
    model = mpt.catalogue()["pair_clustering"].model()
    simulate_power = partial(
        mpt.simulate_power,
        model,
        _PAIR_CLUSTERING_VALUES,
        participants=40,
        trials=10,
        progress=False,
    )
    for hypothesis, population in [
        ("r[young] = r[old]", mpt.People()),
        ("r[young] - r[old]", mpt.People()),
        ("r[young] = r[old]", mpt.People("trait", 0.5)),
    ]:
        seconds = _time_call(partial(simulate_power, hypothesis, people=population))
        yield {"what": f"1,000 studies: {hypothesis}, {population.kind}", "seconds": seconds}
    for name in ("source_monitoring", "hindsight_bias"):
        [slider, *_] = mpt.TreeView(mpt.catalogue()[name].model()).sliders.by_name.values()
        durations = [_time_call(partial(setattr, slider, "value", k / 100)) for k in range(1, 21)]
        yield {"what": f"a slider's redraw in the kernel: {name}", "seconds": max(durations)}
