"""Power of the pooled likelihood ratio test, from the noncentral χ² distribution."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mpt_nb.analysis.hypotheses import NestedComparison, build_nested_comparisons
from mpt_nb.errors import InputError
from mpt_nb.models.model import Model
from mpt_nb.models.restrictions import RestrictionsLike, split_restrictions
from mpt_nb.simulation.generating_model import NumberOrMapping, People
from mpt_nb.simulation.simulate import ExperimentSimulator, TrueParameters
from mpt_nb.stats import multinomial
from mpt_nb.utils.formatting import format_list
from mpt_nb.utils.validation import validate_probability

_MAX_NONCENTRALITY = 1e6  # the power is 1 to machine precision well below this value
_MIN_NONCENTRALITY_PER_100_TRIALS = 1e-8  # a smaller value is optimization error


class PowerCurve:
    """The power of `likelihood_ratio_test` for homogeneous participants.

    The noncentrality parameter is the ΔG² of the expected counts, and is proportional to the
    number of trials.

    Args:
        parameters: A dict of true values by parameter name, or one such dict per condition.
        hypothesis: The null hypothesis. It is tested jointly in all conditions.
        trials: The number of trials in every tree of every condition, summed over participants,
            or a dict by tree.

    Attributes:
        power: The post hoc power with `trials`.
        n: The total number of trials over all trees and conditions.

    Example:
        >>> curve = mpt.PowerCurve(model, values, "r[young] = r[old]", trials=400)  # doctest: +SKIP
        >>> curve.power, curve.needed(0.8)  # doctest: +SKIP
    """

    def __init__(
        self,
        model: Model,
        parameters: TrueParameters,
        hypothesis: RestrictionsLike,
        trials: NumberOrMapping = 100,
        alpha: float = 0.05,
    ) -> None:
        validate_probability("alpha", alpha)
        simulator = ExperimentSimulator(model, parameters, trials, People())
        comparisons = build_chi_square_comparisons(simulator, hypothesis)
        generating_models = simulator.generating_models.values()
        expected_counts = np.array(
            [
                multinomial.compute_category_probabilities(model, generating_model.theta)
                * generating_model.trials[model.tree_of_category]
                for generating_model in generating_models
            ]
        )
        self.alpha = alpha
        self.hypothesis = format_list(split_restrictions(hypothesis))
        self.n = int(sum(generating_model.trials.sum() for generating_model in generating_models))
        self.df = sum(comparison.compute_df(expected_counts) for comparison in comparisons)
        if self.df < 1:
            raise InputError(
                f"`hypothesis` must restrict the model's predictions, got {self.hypothesis}, "
                f"whose test has {self.df} degrees of freedom."
            )
        statistics = (
            comparison.compute_statistic(
                expected_counts[None, comparison.condition_indices], use_all_starts=True
            )[0][0]
            for comparison in comparisons
        )
        self.noncentrality = float(sum(statistics))
        self.power = float(self.at(self.n))

    def at(self, n: ArrayLike) -> Any:
        """Return the power with `n` trials in total, in the proportions of `trials`."""
        critical_value = special.chdtri(self.df, self.alpha)
        noncentrality = np.minimum(self.noncentrality * np.asarray(n) / self.n, _MAX_NONCENTRALITY)
        return 1 - special.chndtr(critical_value, self.df, noncentrality)

    def needed(self, power: float = 0.8) -> int:
        """Return the minimum total number of trials that reaches `power` (a priori analysis)."""
        validate_probability("power", power)
        if self.noncentrality < _MIN_NONCENTRALITY_PER_100_TRIALS * self.n / 100:
            raise InputError(
                f"The hypothesis {self.hypothesis} is true of `parameters`, so the power equals "
                "`alpha` at every sample size."
            )
        if power <= self.alpha:
            return 1
        critical_value = special.chdtri(self.df, self.alpha)
        required_noncentrality = special.chndtrinc(critical_value, self.df, 1 - power)
        return math.ceil(self.n * required_noncentrality / self.noncentrality)

    def __repr__(self) -> str:
        return (
            f"<Power {self.power:.4f} with {self.n:,} trials: df {self.df}, λ ="
            f" {self.noncentrality:.4f}>"
        )


def build_chi_square_comparisons(
    simulator: ExperimentSimulator, hypothesis: RestrictionsLike
) -> list[NestedComparison]:
    """Return the comparisons that test `hypothesis`, or raise `InputError` if a ΔG² is not χ²."""
    comparisons = build_nested_comparisons(simulator.model, simulator.between_design, hypothesis)
    if not all(comparison.has_chi_square_null for comparison in comparisons):
        raise InputError(
            "With an order restriction, or a constant of 0 or 1, ΔG² does not follow the χ² "
            "distribution. Use `simulate_power` with a contrast."
        )
    return comparisons
