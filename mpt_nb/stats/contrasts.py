"""Estimates, intervals and tests of contrasts, by a method that depends on the estimates' type."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from mpt_nb.expressions.evaluation import evaluate_expression
from mpt_nb.expressions.syntax_tree import (
    Expression,
    NameNode,
    OperationNode,
    is_linear,
    iter_names,
)
from mpt_nb.inference.mcmc.convergence import CHAIN_COUNT, compute_mcse
from mpt_nb.likelihoods.likelihood import COMPLEX_STEP_SIZE
from mpt_nb.stats.estimates import (
    AsymptoticEstimates,
    IndividualEstimates,
    PosteriorEstimates,
    SummaryColumns,
    align_draws,
    clip_tail_probability,
    compute_t_test,
    compute_variance_of_mean,
    summarize_draws,
)
from mpt_nb.stats.terms import ContrastTerms, Hypothesis, compute_derivatives, evaluate_terms

# A test is borderline if its tail probability is within this many MCSEs of the critical one.
_BORDERLINE_MCSE_COUNT = 2
_MAX_BORDERLINE_TAIL_RATIO = 4  # for a larger multiple of the critical tail, no MCSE is computed


def estimate_contrasts(
    hypothesis: Hypothesis, terms: ContrastTerms, sources: Sequence[Any], level: float
) -> SummaryColumns:
    """Return the estimate, interval and two-sided test of each contrast in `terms`.

    `sources` holds the estimates of independent fits, all of one type. The column `direction` is
    the side of the null value on which the evidence lies.
    """
    expression, null_value = hypothesis.expression, hypothesis.null_value
    with np.errstate(all="ignore"):
        if isinstance(sources[0], PosteriorEstimates):
            draws = evaluate_terms(expression, terms, align_draws(sources))
            return _summarize_contrast_draws(draws, hypothesis, level)
        if isinstance(sources[0], AsymptoticEstimates):
            test = "Wald"
            estimate, se, df = _apply_delta_method(expression, terms, sources)
        else:
            test = "t" if len(sources) == 1 else "Welch"
            estimate, se, df = _average_participants(expression, terms, sources)
        estimate = np.where(np.isfinite(estimate), estimate, np.nan)
        columns = compute_t_test(
            estimate, np.where(np.isnan(estimate), np.nan, se), df, level, null_value
        )
    if is_linear(expression):
        bounds = _compute_linear_range(expression, terms)
        columns |= {limit: columns[limit].clip(*bounds) for limit in ("lower", "upper")}
    return columns | {
        "direction": np.sign(estimate - null_value),
        "borderline": np.zeros(len(estimate), bool),
        "test": np.full(len(estimate), test, object),
    }


def finalize_test_columns(
    columns: SummaryColumns, hypothesis: Hypothesis, is_forced: np.ndarray, level: float
) -> SummaryColumns:
    """Return `columns` with the p value for `hypothesis`, and the `sign` of significant contrasts.

    There is no test where `is_forced`, which marks the contrasts whose sign the restrictions imply.
    """
    p, direction = np.where(is_forced, np.nan, columns["p"]), columns["direction"]
    if hypothesis.direction:
        p = compute_one_sided_p(p, direction, hypothesis)
        is_significant = (p < 1 - level) & (direction == hypothesis.direction)
        test = columns["test"] + ", one-sided"
    else:
        null_value, test = hypothesis.null_value, columns["test"]
        is_significant = (p < 1 - level) & (
            (columns["lower"] > null_value) | (columns["upper"] < null_value)
        )
    return columns | {
        "p": p,
        "sign": np.where(is_significant, direction, 0).astype(int),
        "borderline": columns["borderline"] & ~is_forced,
        "test": np.where(np.isnan(p), "none", test),
    }


def compute_one_sided_p(p: np.ndarray, direction: np.ndarray, hypothesis: Hypothesis) -> np.ndarray:
    """Convert a two-sided `p`, whose evidence has the sign `direction`, to that of `hypothesis`."""
    return np.where(direction == hypothesis.direction, p / 2, 1 - p / 2)


def compute_critical_z(level: float) -> float:
    """Return the half-width of the central standard normal interval of coverage `level`."""
    return float(special.ndtri((1 + level) / 2))


def _summarize_contrast_draws(
    draws: np.ndarray, hypothesis: Hypothesis, level: float
) -> SummaryColumns:
    """Summarize the `draws` of each contrast. `p` is twice the smaller tail at the null value."""
    is_below, is_above = draws <= hypothesis.null_value, draws >= hypothesis.null_value
    tail_probabilities = np.array([is_below.mean(axis=-1), is_above.mean(axis=-1)])
    tail, direction = (
        tail_probabilities.min(axis=0),
        np.where(tail_probabilities[0] < tail_probabilities[1], 1, -1),
    )
    # An interval limit is within k MCSEs of the null value if and only if the tail probability at
    # the null value is within k MCSEs of the tail probability at the limit (Vehtari et al., 2021).
    critical_tail = (1 - level) / (1 if hypothesis.direction else 2)
    borderline = np.zeros(len(draws), bool)
    is_near = (
        (tail > 0)
        & (tail < _MAX_BORDERLINE_TAIL_RATIO * critical_tail)
        & (direction != -hypothesis.direction)
    )
    if is_near.any():
        oriented_draws = draws[is_near] * direction[is_near, None]
        beyond_limit = oriented_draws <= np.quantile(
            oriented_draws, critical_tail, axis=-1, keepdims=True
        )
        tail_mcse = compute_mcse(
            beyond_limit.reshape(len(oriented_draws), CHAIN_COUNT, -1).astype(float)
        )
        borderline[is_near] = (
            abs(tail[is_near] - critical_tail) <= _BORDERLINE_MCSE_COUNT * tail_mcse
        )
    summary = summarize_draws(draws, level)
    p = np.minimum(2 * clip_tail_probability(tail, draws.shape[-1]), 1)
    return summary | {
        "p": np.where(np.isnan(summary["estimate"]), np.nan, p),
        "direction": direction,
        "borderline": borderline,
        "test": np.full(len(draws), "posterior", object),
    }


def _apply_delta_method(
    expression: Expression, terms: ContrastTerms, sources: Sequence[AsymptoticEstimates]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the estimate, its SE by the delta method, and infinite df (Wald, 1943)."""
    estimates, variance = [source.estimate[:, None] for source in sources], np.zeros(())
    for index, source in enumerate(sources):
        perturbed_estimates = estimates.copy()
        perturbed_estimates[index] = (
            estimates[index] + COMPLEX_STEP_SIZE * 1j * source.covariance_factor
        )
        derivatives = (
            evaluate_terms(expression, terms, perturbed_estimates).imag / COMPLEX_STEP_SIZE
        )
        variance = variance + (derivatives**2).sum(axis=-1)
    return evaluate_terms(expression, terms, estimates)[:, 0], np.sqrt(variance), np.array(np.inf)


def _average_participants(
    expression: Expression, terms: ContrastTerms, sources: Sequence[IndividualEstimates]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the estimate, its SE, and the df of Satterthwaite (1946) and Welch (1947).

    Each linear subexpression within one condition is evaluated for each participant and averaged.
    The contrast is a function of those means, and its SE is that of the delta method.
    """
    arrays = [source.values for source in sources]
    parts_by_source: list[dict[str, np.ndarray]] = [{} for _ in sources]

    def replace_linear_parts(node: Expression) -> Expression:
        """Replace each linear subtree of one source with a name, and store its values."""
        source_indices = {terms[name].source for name in iter_names(node)}
        if len(source_indices) == 1 and is_linear(node):
            name = str(sum(map(len, parts_by_source)))
            parts_by_source[source_indices.pop()][name] = evaluate_terms(node, terms, arrays)
            return NameNode(name)
        if isinstance(node, OperationNode):
            return replace(node, operands=tuple(map(replace_linear_parts, node.operands)))
        return node

    outer_expression = replace_linear_parts(expression)
    if is_linear(expression):
        # Within a source, use only the participants who have every estimate in the contrast.
        for source_parts in parts_by_source:
            is_complete = np.isfinite(sum(source_parts.values()))
            for name, values in source_parts.items():
                source_parts[name] = np.where(is_complete, values, np.nan)
    samples = {
        name: values for source_parts in parts_by_source for name, values in source_parts.items()
    }
    sample_sizes = {name: np.isfinite(values).sum(axis=-1) for name, values in samples.items()}
    means = {
        name: np.nansum(values, axis=-1) / sample_sizes[name] for name, values in samples.items()
    }
    derivatives = compute_derivatives(outer_expression, means)

    variances, dfs = [], []
    for source_parts in parts_by_source:
        sample_size = np.min([sample_sizes[name] for name in source_parts], axis=0)
        influence = sum(
            np.nan_to_num(values - means[name][:, None])
            * (derivatives[name] * sample_size / sample_sizes[name])[:, None]
            for name, values in source_parts.items()
        )
        variances.append(compute_variance_of_mean(np.sum(influence**2, axis=-1), sample_size))
        dfs.append(sample_size - 1)
    variance = np.sum(variances, axis=0)
    df = variance**2 / np.sum(np.square(variances) / dfs, axis=0)
    return evaluate_expression(outer_expression, means), np.sqrt(variance), df


def _compute_linear_range(expression: Expression, terms: ContrastTerms) -> tuple[float, float]:
    """Return the extremes of a linear `expression` whose names are all between 0 and 1."""
    zeros = dict.fromkeys(terms, np.zeros(()))
    intercept = evaluate_expression(expression, zeros)
    coefficients = np.array(list(compute_derivatives(expression, zeros).values()))
    return intercept + coefficients.clip(max=0).sum(), intercept + coefficients.clip(min=0).sum()
