"""Expressions with one value per participant: observed scores and exclusion rules."""

from itertools import permutations

import numpy as np
import pandas as pd

from mpt_nb.data.cells import convert_to_text, is_missing, is_number
from mpt_nb.data.column_names import find_column, get_code_column_name, has_column
from mpt_nb.data.dataset import Data
from mpt_nb.errors import InputError
from mpt_nb.expressions.evaluation import evaluate_expression
from mpt_nb.expressions.parser import parse_logical_expression
from mpt_nb.expressions.subscripts import Subscript
from mpt_nb.expressions.syntax_tree import (
    Expression,
    NameNode,
    OperationNode,
    RelationNode,
    StringNode,
    is_predicate,
    iter_name_nodes,
)
from mpt_nb.models.factors import replace_levels, resolve_subscripts
from mpt_nb.models.model import Model
from mpt_nb.utils.arguments import validate_choice
from mpt_nb.utils.error_context import add_error_context
from mpt_nb.utils.formatting import format_list, format_suggestion, quote_value

_FIT_P_NAME = "fit_p"  # the parametric bootstrap p value of a participant's G²
_MISFIT_RULE = f"{_FIT_P_NAME} < .05"  # what the rule "misfit" abbreviates


def get_numeric_covariate(name: str, data: Data) -> pd.Series:
    """Return the covariate `name` as floats, with NaN for missing and infinite values.

    A labelled SPSS column gives its numeric codes. Any other text column raises `InputError`.
    """
    column = data.variables[find_column(name, data.variables, "covariate")]
    code_name = get_code_column_name(str(column.name))
    if isinstance(column.dtype, pd.CategoricalDtype) and code_name in data.variables:
        column = data.variables[code_name].rename(column.name)
    if not pd.api.types.is_numeric_dtype(column):
        non_numeric_cells = [
            cell
            for cell in convert_to_text(column).unique()
            if not (is_number(cell) or is_missing(cell))
        ]
        actual = (
            quote_value(non_numeric_cells[0])
            if non_numeric_cells
            else "the id, a condition, or numbers in an ambiguous format"
        )
        raise InputError(f"The covariate {quote_value(column.name)} must be numeric, got {actual}.")
    values = column.astype(float)
    return values.where(np.isfinite(values))


def evaluate_score(source: str, model: Model, data: Data) -> np.ndarray:
    """Return each participant's value of the expression `source`, such as "hit / (hit + miss)".

    A value that is not finite becomes NaN.
    """
    with add_error_context(f"The score {quote_value(source)}"):
        values = _evaluate_expression(parse_logical_expression(str(source)), model, data, None)
    return np.where(np.isfinite(values), values, np.nan)


def needs_fit(rule: str | None) -> bool:
    """Return whether the exclusion `rule` uses `fit_p`, which requires a bootstrap fit."""
    if rule is None:
        return False
    return any(node.name == _FIT_P_NAME for node in iter_name_nodes(_parse_exclusion_rule(rule)))


def compute_exclusion_mask(
    rule: str | None, model: Model, data: Data, fit_p: np.ndarray
) -> np.ndarray:
    """Return whether `rule` excludes each participant.

    A comparison with a missing value excludes no participant, and neither does the rule None.
    `fit_p` holds each participant's value of the variable of that name.
    """
    if rule is None:
        return np.zeros(len(data), bool)
    expression = _parse_exclusion_rule(rule)
    with add_error_context(f"The exclusion {quote_value(rule)}"):
        return _evaluate_expression(expression, model, data, fit_p).astype(bool)


def _parse_exclusion_rule(rule: str) -> Expression:
    with add_error_context(f"The exclusion {quote_value(rule)}"):
        expression = parse_logical_expression(
            _MISFIT_RULE if str(rule).strip() == "misfit" else str(rule)
        )
        if not is_predicate(expression):
            raise InputError(
                "it must be a logical expression that is true for the participants to exclude, "
                "such as 'age > 60'."
            )
    return expression


def _evaluate_expression(
    expression: Expression, model: Model, data: Data, fit_p: np.ndarray | None
) -> np.ndarray:
    """Return the value of `expression` for each participant, as floats."""
    values = {
        node.text: _resolve_name(node, model, data, fit_p) for node in iter_name_nodes(expression)
    }
    _validate_string_literals(expression, values)
    try:
        return np.broadcast_to(evaluate_expression(expression, values), len(data)) + np.float64(0)
    except TypeError:
        raise InputError(
            "text can only be compared with text, by = or !=, as in sex = 'f' or id = '7'. "
            "A column is text if any of its cells is not a number."
        ) from None


def _validate_string_literals(expression: Expression, values: dict[str, np.ndarray]) -> None:
    """Raise `InputError` if a text column is compared with a string that it does not contain.

    Such a string is a typo, and would exclude either no participant or all participants.
    """
    if not isinstance(expression, OperationNode):
        return
    if isinstance(expression, RelationNode):
        for variable, literal in permutations(expression.operands, 2):
            if (
                isinstance(variable, NameNode)
                and isinstance(literal, StringNode)
                and values[variable.text].dtype.kind == "U"
            ):
                choices = list(filter(None, pd.unique(values[variable.text])))
                validate_choice(variable.text, literal.value, choices)
    for operand in expression.operands:
        _validate_string_literals(operand, values)


def _resolve_name(node: NameNode, model: Model, data: Data, fit_p: np.ndarray | None) -> np.ndarray:
    """Return each participant's value of the name `node`.

    In order of precedence, it is `fit_p`, a category, a column, `id`, `trials`, `trials[tree]` or
    `rate[category]`.
    """
    base_model, table = model.base_model, data.variables
    counts_by_cell = data.counts.reshape(len(data), len(model.cells), -1)

    def sum_counts(subscripts: tuple[Subscript, ...]) -> np.ndarray:
        """Return the counts summed over the within-subject cells that match `subscripts`."""
        selection = resolve_subscripts(node.name, subscripts, model.factors)
        cell_mask = [replace_levels(cell, selection) == cell for cell in model.cells]
        return counts_by_cell[:, cell_mask].sum(axis=1)

    first_subscript = node.subscripts[0].level if node.subscripts else ""
    other_subscripts = node.subscripts[1:]
    if node.name == _FIT_P_NAME and fit_p is not None:
        return fit_p
    if node.name in base_model.categories:
        return sum_counts(node.subscripts)[:, base_model.categories.index(node.name)].astype(float)
    if has_column(node.text, table):
        column = table[find_column(node.text, table, "covariate")]
        if pd.api.types.is_numeric_dtype(column):
            return column.to_numpy(float, na_value=np.nan)
        return convert_to_text(column).to_numpy(str)
    if node.name == "id" and not node.subscripts:
        return np.array(data.ids, str)
    if node.name == "trials":
        if first_subscript not in base_model.trees:
            return sum_counts(node.subscripts).sum(axis=1).astype(float)
        is_in_tree = base_model.tree_of_category == base_model.trees.index(first_subscript)
        return sum_counts(other_subscripts)[:, is_in_tree].sum(axis=1).astype(float)
    if node.name == "rate" and first_subscript:
        validate_choice("category", first_subscript, base_model.categories)
        counts = sum_counts(other_subscripts)
        category_index = base_model.categories.index(first_subscript)
        is_in_tree = base_model.tree_of_category == base_model.tree_of_category[category_index]
        trial_counts = counts[:, is_in_tree].sum(axis=1)
        return counts[:, category_index] / np.where(trial_counts > 0, trial_counts, np.nan)
    valid_names = [*table.columns, *base_model.categories]
    raise InputError(
        f"{quote_value(node.text)} is not a column or a "
        f"category.{format_suggestion(node.name, valid_names)} The valid names are "
        f"{format_list(valid_names, 30)}, and trials, trials[tree], rate[category] and "
        f"{_FIT_P_NAME}. Put text in quotes, and a name with spaces in `backticks`."
    )
