"""Power of any branch's test, by Monte Carlo simulation."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from mpt_nb.analysis.contrasts import ParsedContrast
from mpt_nb.analysis.hypotheses import NestedComparison
from mpt_nb.analysis.power_analytic import build_chi_square_comparisons
from mpt_nb.branches.registry import POOLED_ML_BRANCH
from mpt_nb.data.dataset import Data
from mpt_nb.errors import InputError
from mpt_nb.expressions.parser import parse_comparison
from mpt_nb.expressions.syntax_tree import OperationNode, iter_names
from mpt_nb.models.conditions import ConditionGroup, group_conditions
from mpt_nb.models.model import Model
from mpt_nb.models.restrictions import split_restrictions
from mpt_nb.pipeline.executors import run_in_worker, validate_executor
from mpt_nb.planning.plan import MultiversePlan
from mpt_nb.results.contrast_batches import compute_contrast_tests
from mpt_nb.results.results import Results
from mpt_nb.results.settings import Settings, parse_settings
from mpt_nb.simulation.generating_model import NumberOrMapping, People
from mpt_nb.simulation.simulate import ExperimentSimulator, TrueParameters
from mpt_nb.stats import multinomial
from mpt_nb.stats.contrasts import compute_one_sided_p
from mpt_nb.stats.identifiability import check_identified
from mpt_nb.stats.likelihood_ratio import PooledFit, profile_contrasts
from mpt_nb.stats.terms import ContrastTerms, evaluate_terms, has_forced_sign
from mpt_nb.utils.arguments import ensure_list
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import format_list, quote_value
from mpt_nb.utils.process_state import get_cpu_count, lock_imports
from mpt_nb.utils.progress import open_progress_bar
from mpt_nb.utils.validation import validate_integer, validate_probability

# Replications per executor task. Pooled ML fits a whole batch in one vectorized call.
_POOLED_ML_BATCH_SIZE = 1000
_DEFAULT_BATCH_SIZE = 5
_MAX_REPLICATIONS = 10**6
_MAX_PARTICIPANTS = 100_000

# Maps a participant count, a replication count and a generator to one p value per replication.
# It must be picklable, since an executor can run it in another process.
_PValueSampler = Callable[[int, int, np.random.Generator], np.ndarray]


def simulate_power(
    model: Model,
    parameters: TrueParameters,
    test: str,
    participants: int | Iterable[int],
    trials: NumberOrMapping | Iterable[NumberOrMapping],
    *,
    people: People = People(),
    branch: str = POOLED_ML_BRANCH,
    replications: int = 1000,
    alpha: float = 0.05,
    effort: str = "quick",
    seed: int = 1,
    executor: Executor | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Estimate the proportion of simulated experiments in which `branch` rejects at `alpha`.

    Args:
        parameters, people: The true values and their distribution, as for `simulate`.
        test: A contrast such as "r[young] - r[old]", which is tested as in `contrast`. Or a null
            hypothesis such as "r[young] = r[old]", which `ml_pooled` tests by ΔG², and the other
            branches by the contrast of its two sides.
        participants, trials: The number of participants per condition, and of trials per
            participant and tree. With lists, every combination is simulated.
        executor: As for `multiverse`.

    Returns:
        A row per sample size, with the `power` and its Monte Carlo `se`. A replication without a
        converged test counts as not significant; `untested` is the number of such replications.
    """
    validate_probability("alpha", alpha)
    validate_integer("replications", replications, 1, _MAX_REPLICATIONS)
    validate_executor(executor)
    settings = parse_settings([branch], effort, level=1 - alpha, seed=seed)
    trial_options = [trials] if isinstance(trials, Mapping) else ensure_list(trials)
    sample_sizes = list(product(ensure_list(participants), trial_options))
    batch_size = _POOLED_ML_BATCH_SIZE if branch == POOLED_ML_BRANCH else _DEFAULT_BATCH_SIZE
    tasks = []
    for size_index, (participant_count, trial_counts) in enumerate(sample_sizes):
        validate_integer("participants", participant_count, 1, _MAX_PARTICIPANTS)
        simulator = ExperimentSimulator(model, parameters, trial_counts, people)
        sampler = _build_p_value_sampler(simulator, str(test), branch, settings)
        check_identified(model, simulator.simulate_data(1, np.random.default_rng(0)))
        for start in range(0, replications, batch_size):
            rng = np.random.default_rng([seed, size_index, start])
            tasks.append((sampler, participant_count, min(batch_size, replications - start), rng))

    executor_context = nullcontext(executor) if executor else ThreadPoolExecutor(get_cpu_count())
    with executor_context as pool, open_progress_bar([branch], progress) as on_progress:
        futures = [pool.submit(run_in_worker, *task) for task in tasks]
        p_value_batches = []
        try:
            for future in futures:
                p_value_batches.append(future.result())
                on_progress(branch, len(p_value_batches) / len(futures))
        finally:
            for future in futures:
                future.cancel()
    p_values = np.concatenate(p_value_batches).reshape(len(sample_sizes), replications)
    power = (p_values < alpha).mean(axis=1)
    return pd.DataFrame(
        {
            "branch": branch,
            "participants": [participant_count for participant_count, _ in sample_sizes],
            "trials": [_average_trial_counts(trial_counts) for _, trial_counts in sample_sizes],
            "power": power,
            "se": np.sqrt(power * (1 - power) / replications),
            "untested": np.isnan(p_values).sum(axis=1),
        }
    )


def _average_trial_counts(trial_counts: NumberOrMapping) -> float:
    if isinstance(trial_counts, Mapping):
        return sum(trial_counts.values()) / len(trial_counts)
    return trial_counts


def _build_p_value_sampler(
    simulator: ExperimentSimulator, test: str, branch: str, settings: Settings
) -> _PValueSampler:
    """Validate `test`, and return the function that simulates its p values in `branch`."""
    with add_error_context(f"The test {quote_value(test)}"):
        relations, sides = parse_comparison(split_restrictions(test)[0] if test.strip() else "")
    compares_expression_with_constant = (
        len(sides) == 2 and isinstance(sides[0], OperationNode) and not any(iter_names(sides[1]))
    )
    is_pooled_ml = branch == POOLED_ML_BRANCH
    if is_pooled_ml and set(relations) == {"="} and not compares_expression_with_constant:
        comparisons = build_chi_square_comparisons(simulator, test)
        return partial(_simulate_likelihood_ratio_p_values, simulator, comparisons)
    if len(split_restrictions(test)) > 1:
        raise InputError(
            f"`test` must be one contrast, such as 'a - b', or one equality, such as 'a = b', for "
            f"the branch {branch}, got {quote_value(test)}."
        )
    parsed_contrast = ParsedContrast(test, simulator.model, simulator.between_design)
    if len(parsed_contrast.bindings_by_condition) > 1:
        raise InputError(
            f"`test` must name one condition in brackets, got {quote_value(test)}, which has a "
            f"value in each of {format_list(parsed_contrast.bindings_by_condition)}."
        )
    terms, groups = _resolve_testable_terms(simulator, parsed_contrast)
    if is_pooled_ml:
        return partial(
            _simulate_pooled_contrast_p_values, simulator, parsed_contrast, terms, groups
        )
    return partial(_simulate_branch_p_values, simulator, parsed_contrast, settings)


def _resolve_testable_terms(
    simulator: ExperimentSimulator, parsed_contrast: ParsedContrast
) -> tuple[ContrastTerms, list[ConditionGroup]]:
    """Return the contrast's terms and their groups, or raise `InputError` if it has no test."""
    group_by_condition = {
        condition: group
        for group in group_conditions(simulator.model, simulator.between_design)
        for condition in group.conditions
    }
    [bindings] = parsed_contrast.bindings_by_condition.values()
    resolved = parsed_contrast.resolve_terms(bindings, group_by_condition)
    if resolved is None:
        raise InputError(
            f"A restriction determines the value of `test` {quote_value(parsed_contrast.text)}, so "
            "there is nothing to test."
        )
    terms, source_conditions = resolved
    groups = [group_by_condition[condition] for condition in source_conditions]
    if has_forced_sign(parsed_contrast.hypothesis, terms, [group.model for group in groups]).any():
        raise InputError(
            f"`test` {quote_value(parsed_contrast.text)} has one sign for all values that the "
            "model allows, so there is nothing to test. Remove the order restriction, or name a "
            "null value, as in 'a / b = 1'."
        )
    return terms, groups


def _simulate_likelihood_ratio_p_values(
    simulator: ExperimentSimulator,
    comparisons: list[NestedComparison],
    participant_count: int,
    replication_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return each replication's p value of ΔG², summed over `comparisons`."""
    counts = simulator.simulate_summed_counts(participant_count, replication_count, rng)
    statistic = sum(
        comparison.compute_statistic(counts[:, comparison.condition_indices], use_all_starts=False)[
            0
        ]
        for comparison in comparisons
    )
    df = sum(comparison.compute_df(counts[0]) for comparison in comparisons)
    return multinomial.compute_chi_square_p(statistic, df)


def _simulate_pooled_contrast_p_values(
    simulator: ExperimentSimulator,
    parsed_contrast: ParsedContrast,
    terms: ContrastTerms,
    groups: list[ConditionGroup],
    participant_count: int,
    replication_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return each replication's profile likelihood ratio p value of the contrast."""
    summed_counts = simulator.simulate_summed_counts(participant_count, replication_count, rng)
    conditions, hypothesis = list(simulator.generating_models), parsed_contrast.hypothesis
    with lock_imports():
        from mpt_nb.branches.common.bootstrap import refit_samples
    estimates_by_group, fits_by_group = [], []
    for group in groups:
        condition_indices = [conditions.index(condition) for condition in group.conditions]
        counts = summed_counts[:, condition_indices].reshape(replication_count, -1)
        estimates = refit_samples(group.model, counts[None])[0][:, 0]
        estimates_by_group.append(estimates)
        fits_by_group.append(
            [PooledFit(group.model, *row) for row in zip(counts, estimates.T, strict=True)]
        )
    problems = [(terms, replication_fits) for replication_fits in zip(*fits_by_group, strict=True)]
    p_values = multinomial.compute_chi_square_p(profile_contrasts(hypothesis, problems, None)[0], 1)
    if not hypothesis.direction:
        return p_values
    [values] = evaluate_terms(hypothesis.expression, terms, estimates_by_group)
    return compute_one_sided_p(p_values, np.sign(values - hypothesis.null_value), hypothesis)


def _simulate_branch_p_values(
    simulator: ExperimentSimulator,
    parsed_contrast: ParsedContrast,
    settings: Settings,
    participant_count: int,
    replication_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return each replication's p value of the contrast, from a full fit of the branch."""
    data_sets = (simulator.simulate_data(participant_count, rng) for _ in range(replication_count))
    return np.array(
        [_fit_and_test(simulator.model, data, parsed_contrast, settings) for data in data_sets]
    )


def _fit_and_test(
    model: Model, data: Data, parsed_contrast: ParsedContrast, settings: Settings
) -> float:
    """Fit the branch in `settings`, and return the contrast's p value, or NaN if not converged."""
    plan = MultiversePlan(model, data, settings)
    outcomes = {job: job.run(lambda _: None) for job in plan.initial_jobs}
    for outcome in outcomes.values():
        if outcome.status == "skipped":
            raise InputError(f"{settings.branches[0]} cannot fit these data. {outcome.message}")
    results = Results(model, data, settings, outcomes, plan.compute_exclusion_masks({}))
    batches = list(parsed_contrast.iter_batches(results))
    tests = compute_contrast_tests(parsed_contrast.hypothesis, batches, results.fits)
    return next((float(test["p"][0]) for test in tests if test["converged"][0]), np.nan)
