"""Design matrices for probit regressions, from formulas such as `P ~ group * span`.

The formulas use the notation of Wilkinson and Rogers (1973), and formulaic parses their right side
into terms. It would execute anything but a plain name as Python, so this module accepts only
names, and builds the columns itself.
"""

import re
from collections.abc import Sequence
from functools import reduce
from itertools import combinations, pairwise, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from mpt_nb.data.cells import convert_to_text, sort_levels
from mpt_nb.data.column_names import find_column
from mpt_nb.data.dataset import Data
from mpt_nb.errors import InputError
from mpt_nb.expressions.subscripts import SUBSCRIPTS_PATTERN, append_subscripts
from mpt_nb.models.model import Model
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import format_list, quote_value

_MAX_OPERATOR_COUNT, _MAX_COLUMN_COUNT = 12, 40
_SYNTAX_HINT = (
    "Write parameters, a ~, and names of columns joined by +, * or :, as in 'P ~ group * span'."
)
# A character that is not part of a name or an operator, a function call, or a power.
_UNSUPPORTED_SYNTAX = re.compile(r"[^\w.\s+*:()]|\w\s*\(|\*\s*\*")
_FormulaTerm = tuple[str, ...]  # the variables whose product the term is


class RegressionEffect(NamedTuple):
    """A row of the table of slopes: a linear combination of one parameter's coefficients.

    Attributes:
        parameter: The index of the parameter.
        term: The label of the term, with the level of each factor.
        weights: The weights of the coefficients whose sum is the standardized slope.
        sd: The product of the SDs of the numeric predictors in the term.
    """

    parameter: int
    term: str
    weights: Float[np.ndarray, " column"]
    sd: float


class RegressionDesign(NamedTuple):
    """The predictors of one fit.

    Attributes:
        columns: The design matrix, without an intercept.
        coefficient_mask: Whether each parameter has a coefficient for each column.
        effects: The rows of the table of slopes, sorted by parameter.
        condition_indices: Each participant's index into `reference_rows`.
        reference_rows: For each condition, the row of a participant with average predictors.
    """

    columns: Float[np.ndarray, "participant column"]
    coefficient_mask: Bool[np.ndarray, "parameter column"]
    effects: tuple[RegressionEffect, ...]
    condition_indices: np.ndarray
    reference_rows: Float[np.ndarray, "condition column"]


class _TermEncoding(NamedTuple):
    """The columns of one term.

    Attributes:
        rows_by_label: The row of each level of a factor, or of +1 SD of a numeric predictor.
        sd: The product of the SDs of the numeric predictors in the term.
    """

    columns: Float[np.ndarray, "participant column"]
    rows_by_label: dict[str, np.ndarray]
    sd: float


class DesignMatrixBuilder:
    """Parses `formulas`, and encodes their predictors for the participants in `included_mask`.

    Attributes:
        has_condition_predictor: Whether a formula names a condition column, so that the
            conditions are fitted jointly.
        complete_case_mask: Whether each participant is included and has every predictor. Numeric
            predictors are standardized over these participants.
    """

    def __init__(
        self, formulas: Sequence[str], model: Model, data: Data, included_mask: np.ndarray
    ) -> None:
        self._data = data
        table = data.variables.replace([np.inf, -np.inf], np.nan)
        self._parsed_formulas: list[tuple[list[str], list[_FormulaTerm]]] = []
        for formula in formulas:
            with add_error_context(f"The formula {quote_value(formula)}"):
                self._parsed_formulas.append(_parse_formula(formula, model, table))
        terms = [term for _, formula_terms in self._parsed_formulas for term in formula_terms]
        predictors = list(dict.fromkeys(name for term in terms for name in term))
        self.has_condition_predictor = bool(set(predictors) & set(data.condition_columns))
        self.complete_case_mask = (
            included_mask & table[predictors].notna().all(axis="columns").to_numpy()
        )
        self._joint_factors = data.condition_columns if self.has_condition_predictor else ()
        self._encodings = {
            name: _encode_predictor(table[name], self.complete_case_mask)
            for name in (*predictors, *self._joint_factors)
        }

    def build_design(
        self, model: Model, participant_mask: Bool[np.ndarray, " participant"]
    ) -> RegressionDesign:
        """Return the design of the participants in `participant_mask`.

        If the conditions are fitted jointly, every parameter has a separate mean in each.
        """
        parameters_by_term = self._group_parameters_by_term(model)
        condition_terms = [
            term
            for size in range(1, len(self._joint_factors) + 1)
            for term in combinations(self._joint_factors, size)
            if set(term) not in map(set, parameters_by_term)
        ]
        terms = [*parameters_by_term, *condition_terms]
        encodings = [
            reduce(_encode_interaction, (self._encodings[name] for name in term)) for term in terms
        ]
        offsets = np.cumsum([0, *(encoding.columns.shape[1] for encoding in encodings)])
        column_count = offsets[-1]
        if column_count > _MAX_COLUMN_COUNT:
            raise InputError(
                f"The formulas need {column_count} columns, and the limit is {_MAX_COLUMN_COUNT}. "
                "Check whether a numeric column was read as text because of a non-numeric cell."
            )

        coefficient_mask = np.zeros((len(model.parameters), column_count), bool)
        is_condition_column = np.zeros(column_count, bool)
        effects = []
        for term, encoding, (start, stop) in zip(terms, encodings, pairwise(offsets), strict=True):
            parameter_indices = sorted(parameters_by_term.get(term, ()))
            is_condition_column[start:stop] = set(term) <= set(self._joint_factors)
            coefficient_mask[parameter_indices, start:stop] = True
            for index, (label, row) in product(parameter_indices, encoding.rows_by_label.items()):
                weights = np.pad(row, (start, column_count - stop))
                effects.append(RegressionEffect(index, label, weights, encoding.sd))
        columns = np.hstack([encoding.columns for encoding in encodings])
        participant_conditions = np.array(self._data.condition_of_participant, object)
        conditions = self._data.conditions if self._joint_factors else participant_conditions[:1]
        first_rows = [columns[np.argmax(participant_conditions == name)] for name in conditions]
        indices = pd.Index(conditions).get_indexer(participant_conditions[participant_mask])
        return RegressionDesign(
            columns=columns[participant_mask],
            coefficient_mask=coefficient_mask | is_condition_column,
            effects=tuple(sorted(effects, key=lambda effect: effect.parameter)),
            condition_indices=indices.clip(0),
            reference_rows=np.array(first_rows) * is_condition_column,
        )

    def _group_parameters_by_term(self, model: Model) -> dict[_FormulaTerm, set[int]]:
        """Map each term to the indices of the parameters that it predicts. a:b equals b:a."""
        parameters_by_term: dict[_FormulaTerm, set[int]] = {}
        for parameter_names, terms in self._parsed_formulas:
            for term in terms:
                key = next((other for other in parameters_by_term if set(other) == set(term)), term)
                parameters_by_term.setdefault(key, set()).update(
                    index for name in parameter_names for index in model.find(name)
                )
        return parameters_by_term


def _parse_formula(
    formula: str, model: Model, table: pd.DataFrame
) -> tuple[list[str], list[_FormulaTerm]]:
    """Return the parameter names on the left side of `formula`, and the terms on its right."""
    from formulaic import Formula  # slow to import
    from formulaic.errors import FormulaicError

    left_side, tilde, right_side = str(formula).partition("~")
    parameter_names = [
        name.strip() for name in re.findall(rf"(?:{SUBSCRIPTS_PATTERN}|[^+,])+", left_side)
    ]
    without_backticks = re.sub(r"`[^`]*`", "x", right_side)
    if not (tilde and any(parameter_names)) or _UNSUPPORTED_SYNTAX.search(without_backticks):
        raise InputError(f"unsupported syntax. {_SYNTAX_HINT}")
    if len(re.findall(r"[+*:(]", without_backticks)) > _MAX_OPERATOR_COUNT:
        raise InputError(
            f"it has more operators than the limit of {_MAX_OPERATOR_COUNT}. Shorten it."
        )
    # `find` raises for an unknown name, so it is called for every name.
    parameter_indices = [index for name in parameter_names for index in model.find(name)]
    if not parameter_indices:
        raise InputError(
            f"a restriction sets {format_list(parameter_names)} to a constant, which cannot be "
            "predicted."
        )
    try:
        terms = [
            [factor.expr for factor in term.factors if factor.expr != "1"]
            for term in Formula(right_side)
        ]
    except (FormulaicError, SyntaxError, ValueError, KeyError, IndexError):
        raise InputError(f"syntax error. {_SYNTAX_HINT}") from None
    if not any(terms):
        raise InputError(f"it has no predictor. {_SYNTAX_HINT}")
    return parameter_names, [
        tuple(find_column(name, table, "predictor") for name in term) for term in terms if term
    ]


def _encode_predictor(column: pd.Series, complete_case_mask: np.ndarray) -> _TermEncoding:
    """Encode a numeric `column` as z scores, and a factor with scaled Helmert contrasts.

    These contrasts are orthogonal, sum to 0 and have equal norms, so that independent priors on
    their coefficients treat all levels alike (Rouder, Morey, Speckman & Province, 2012).
    """
    name = str(column.name)
    if column[complete_case_mask].nunique() < 2:
        raise InputError(
            f"The predictor {quote_value(name)} does not vary. Remove it from the formula."
        )
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        sd = values[complete_case_mask].std(ddof=1)
        z_scores = np.nan_to_num(values - values[complete_case_mask].mean())[:, None] / sd
        return _TermEncoding(z_scores, {name: np.ones(1)}, sd)
    from scipy.linalg import helmert  # slow to import

    labels = convert_to_text(column)
    levels = sort_levels(labels[complete_case_mask], column[complete_case_mask])
    if len(levels) > _MAX_COLUMN_COUNT:
        raise InputError(
            f"The predictor {quote_value(name)} is text with {len(levels)} different values, and "
            f"the limit is {_MAX_COLUMN_COUNT}. If it should be numeric, correct its non-numeric "
            "cells."
        )
    contrasts = helmert(len(levels)).T * np.sqrt(len(levels))
    rows_by_label = {
        append_subscripts(name, [level]): row for level, row in zip(levels, contrasts, strict=True)
    }
    return _TermEncoding(contrasts[pd.Index(levels).get_indexer(labels)], rows_by_label, 1.0)


def _encode_interaction(left: _TermEncoding, right: _TermEncoding) -> _TermEncoding:
    """Return the row-wise Kronecker product of the encodings `left` and `right`."""
    if left.columns.shape[1] * right.columns.shape[1] > _MAX_COLUMN_COUNT:
        raise InputError(
            f"An interaction needs more columns than the limit of {_MAX_COLUMN_COUNT}."
        )
    products = left.columns[..., None] * right.columns[:, None]
    rows_by_label = {
        f"{left_label}:{right_label}": np.kron(left_row, right_row)
        for left_label, left_row in left.rows_by_label.items()
        for right_label, right_row in right.rows_by_label.items()
    }
    return _TermEncoding(products.reshape(len(products), -1), rows_by_label, left.sd * right.sd)
